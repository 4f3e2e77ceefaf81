; passes: tail-calls
declare void @work(ptr)
define void @marked(ptr %p) {
  call void @work(ptr %p)
  ret void
}
define void @uses_frame() {
  %slot = alloca i32
  call void @work(ptr %slot)
  ret void
}
