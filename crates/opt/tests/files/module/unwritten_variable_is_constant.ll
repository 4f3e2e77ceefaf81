; passes: constant-globals,simplify,dead-globals
@fixed = internal global i32 40
@counted = internal global i32 1
@unread = internal global i32 0
define i32 @main() {
  store i32 9, ptr @unread
  store i32 2, ptr @counted
  %a = load i32, ptr @fixed
  %b = load volatile i32, ptr @counted
  %sum = add i32 %a, %b
  ret i32 %sum
}
