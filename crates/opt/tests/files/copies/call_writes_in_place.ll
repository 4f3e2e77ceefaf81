; passes: forward-copies,sweep
declare void @make(ptr captures(none))
define void @in_place(ptr noalias writable dead_on_unwind dereferenceable(64) %out) {
  %result = alloca [64 x i8], align 1
  call void @make(ptr %result)
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %result, i64 64, i1 false)
  ret void
}
define void @may_be_seen(ptr %out) {
  %result = alloca [64 x i8], align 1
  call void @make(ptr %result)
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %result, i64 64, i1 false)
  ret void
}
