; passes: run-constructors
@count = internal global i32 0
@first = constant ptr @early, section ".init_array.00101"
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @late, ptr null }]

define internal void @early() {
  store i32 5, ptr @count
  ret void
}

define internal void @late() {
  store i32 7, ptr @count
  ret void
}
