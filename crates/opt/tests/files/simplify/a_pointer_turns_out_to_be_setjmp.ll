; passes: sroa,simplify
declare i32 @setjmp(ptr) returns_twice
define i32 @saves(ptr %buffer) {
  %slot = alloca ptr
  store ptr @setjmp, ptr %slot
  %callee = load ptr, ptr %slot
  %again = call i32 %callee(ptr %buffer)
  ret i32 %again
}
