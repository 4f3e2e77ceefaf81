; passes: -O2
@cell = global i32 0

define i32 @pun(ptr %as_int, ptr %in_union, ptr %as_float) noinline {
  store i32 7, ptr %as_int, !tbaa !{!2, !2, i64 0}
  %bits = load i32, ptr %in_union, !tbaa !{!1, !1, i64 0}
  store i32 %bits, ptr %in_union, !tbaa !{!1, !1, i64 0}
  %seen = load i32, ptr %as_float, !tbaa !{!3, !3, i64 0}
  ret i32 %seen
}
define i32 @main() {
  %seen = call i32 @pun(ptr @cell, ptr @cell, ptr @cell)
  ret i32 %seen
}

!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
