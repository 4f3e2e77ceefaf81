; passes: inline,dead-globals
define internal i32 @clears(ptr byval(i32) %p) {
  store i32 0, ptr %p
  ret i32 1
}
define i32 @main() {
  %slot = alloca i32
  store i32 41, ptr %slot
  %one = call i32 @clears(ptr byval(i32) %slot)
  %kept = load i32, ptr %slot
  %sum = add i32 %kept, %one
  ret i32 %sum
}
