; passes: inline
define i32 @small(i32 %x) {
  %v = add i32 %x, 1
  ret i32 %v
}
define i32 @refuses(i32 %x) noinline {
  ret i32 %x
}
define weak i32 @replaceable(i32 %x) {
  ret i32 %x
}
define i32 @needs_more(i32 %x) "target-features"="+avx2" {
  ret i32 %x
}
define i32 @f(i32 %x) {
  %a = call i32 @small(i32 %x)
  %b = call i32 @refuses(i32 %a)
  %c = call i32 @replaceable(i32 %b)
  %d = call i32 @needs_more(i32 %c)
  ret i32 %d
}
