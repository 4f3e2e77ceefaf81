; passes: dead-stores
declare void @jump() nounwind
define void @f(ptr noalias %p) {
  store i32 1, ptr %p
  call void @jump()
  store i32 2, ptr %p
  ret void
}
