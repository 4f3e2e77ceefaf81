; passes: tail-calls
declare void @locate(ptr captures(address))
declare void @work()
define void @alive() {
  %slot = alloca i32
  call void @llvm.lifetime.start.p0(ptr %slot)
  call void @locate(ptr %slot)
  call void @work()
  call void @llvm.lifetime.end.p0(ptr %slot)
  ret void
}
define void @ended() {
  %slot = alloca i32
  call void @llvm.lifetime.start.p0(ptr %slot)
  call void @locate(ptr %slot)
  call void @llvm.lifetime.end.p0(ptr %slot)
  call void @work()
  ret void
}
