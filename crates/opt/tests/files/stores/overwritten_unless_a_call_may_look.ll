; passes: dead-stores
declare void @look()
define void @overwritten(ptr %p) {
  store i32 1, ptr %p
  store i32 2, ptr %p
  ret void
}
define void @seen(ptr %p) {
  store i32 1, ptr %p
  call void @look()
  store i32 2, ptr %p
  ret void
}
