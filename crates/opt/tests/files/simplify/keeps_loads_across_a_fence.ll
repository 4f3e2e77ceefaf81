; passes: simplify,sweep
define i32 @f(ptr %p) {
  %a = load i32, ptr %p
  fence acquire
  %b = load i32, ptr %p
  %c = load volatile i32, ptr %p
  %sum = add i32 %a, %b
  ret i32 %sum
}
