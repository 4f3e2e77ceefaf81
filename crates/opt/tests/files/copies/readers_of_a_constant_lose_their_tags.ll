; passes: forward-copies
define i32 @through_a_copy(ptr noalias readonly align 4 dereferenceable(64) %from, i64 %k) {
  %copy = alloca [16 x i32], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %from, i64 64, i1 false)
  %at = getelementptr i32, ptr %copy, i64 %k
  %v = load i32, ptr %at, !tbaa !2
  ret i32 %v
}

define i32 @through_a_volatile_copy(ptr noalias readonly align 4 dereferenceable(64) %from, i64 %k) {
  %copy = alloca [16 x i32], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %from, i64 64, i1 true)
  %at = getelementptr i32, ptr %copy, i64 %k
  %v = load i32, ptr %at, !tbaa !2
  ret i32 %v
}

!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!1, !1, i64 0}
