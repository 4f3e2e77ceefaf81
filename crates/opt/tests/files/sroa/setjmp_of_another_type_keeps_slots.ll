; passes: always-inline,sroa
declare i32 @setjmp(ptr) returns_twice
declare void @may_jump()
define i32 @saves(ptr %buffer) alwaysinline {
  %count = alloca i32
  store i32 0, ptr %count
  %again = call i32 (ptr, ...) @setjmp(ptr %buffer)
  %seen = load i32, ptr %count
  store i32 1, ptr %count
  call void @may_jump()
  ret i32 %seen
}
define i32 @caller(ptr %buffer) {
  %seen = call i32 @saves(ptr %buffer)
  ret i32 %seen
}
