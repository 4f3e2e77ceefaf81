; passes: forward-copies
@row = global [8 x i32] zeroinitializer

define i32 @first(ptr readonly captures(none) %p) {
  %bits = load i32, ptr %p, !tbaa !{!1, !1, i64 0}
  ret i32 %bits
}
define i32 @as_bits(ptr noalias readonly align 4 dereferenceable(32) %floats) {
  %copy = alloca [8 x i32], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %floats, i64 32, i1 false)
  %bits = call i32 @first(ptr %copy)
  ret i32 %bits
}
define i32 @main() {
  store float 1.0, ptr @row, !tbaa !{!2, !2, i64 0}
  %bits = call i32 @as_bits(ptr @row)
  ret i32 %bits
}

!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"float", !0, i64 0}
