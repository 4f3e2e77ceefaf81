; passes: forward-copies
declare void @use(ptr captures(none))

define void @copies_a_dead_slot() {
  %dead = alloca [32 x i8]
  %whole = alloca [64 x i8]
  call void @use(ptr %whole)
  %half = getelementptr i8, ptr %whole, i64 32
  call void @llvm.lifetime.start.p0(ptr %dead)
  call void @llvm.lifetime.end.p0(ptr %dead)
  call void @llvm.memcpy.p0.p0.i64(ptr %half, ptr %dead, i64 32, i1 false)
  call void @use(ptr %whole)
  ret void
}
