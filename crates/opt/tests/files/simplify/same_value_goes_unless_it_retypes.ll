; passes: simplify
define void @same_type(ptr %p) {
  store i32 0, ptr %p, !tbaa !2
  store i32 0, ptr %p, !tbaa !2
  ret void
}

define void @other_type(ptr %p) {
  store i32 0, ptr %p, !tbaa !4
  store i32 0, ptr %p, !tbaa !2
  ret void
}

define void @other_type_between(ptr %p, ptr %q) {
  store i32 0, ptr %p, !tbaa !2
  store float 1.0, ptr %q, !tbaa !4
  store i32 0, ptr %p, !tbaa !2
  ret void
}

!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!1, !1, i64 0}
!3 = !{!"float", !0, i64 0}
!4 = !{!3, !3, i64 0}
