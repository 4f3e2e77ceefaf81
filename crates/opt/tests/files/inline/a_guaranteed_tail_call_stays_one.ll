; passes: always-inline,dead-globals
declare void @show(ptr)
declare tailcc void @next(ptr)
define internal tailcc void @step(ptr %p) alwaysinline {
  tail call tailcc void @next(ptr %p)
  ret void
}
define tailcc void @jumps(ptr %p) {
  %slot = alloca i32
  call void @show(ptr %slot)
  tail call tailcc void @step(ptr %p)
  ret void
}
define tailcc void @passes_its_frame() {
  %slot = alloca i32
  call tailcc void @step(ptr %slot)
  ret void
}
