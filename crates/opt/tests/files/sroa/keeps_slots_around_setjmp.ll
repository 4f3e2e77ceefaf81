; passes: sroa
declare i32 @setjmp(ptr) returns_twice
define i32 @f(ptr %buffer) {
  %slot = alloca i32
  store i32 1, ptr %slot
  %again = call i32 @setjmp(ptr %buffer)
  %v = load i32, ptr %slot
  store i32 2, ptr %slot
  ret i32 %v
}
