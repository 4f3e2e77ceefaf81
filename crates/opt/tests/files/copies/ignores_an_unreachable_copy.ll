; passes: forward-copies
define void @f(ptr %p, ptr %q) {
  ret void
never:
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %q, i64 4, i1 false)
  ret void
}
