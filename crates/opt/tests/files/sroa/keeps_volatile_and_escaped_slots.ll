; passes: sroa
declare void @use(ptr)
define i32 @f() {
  %seen = alloca i32
  %passed = alloca i32
  store volatile i32 1, ptr %seen
  store i32 2, ptr %passed
  call void @use(ptr %passed)
  %v = load i32, ptr %passed
  ret i32 %v
}
