; passes: forward-copies,dead-stores
define void @forwards(ptr noalias %to, ptr noalias %from) {
  %between = alloca [64 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %between, ptr %from, i64 64, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %between, i64 64, i1 false)
  ret void
}
define void @source_changes(ptr noalias %to, ptr noalias %from) {
  %between = alloca [64 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %between, ptr %from, i64 64, i1 false)
  store i8 0, ptr %from
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %between, i64 64, i1 false)
  ret void
}
