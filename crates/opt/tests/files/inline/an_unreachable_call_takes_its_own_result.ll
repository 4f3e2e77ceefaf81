; passes: always-inline
define i32 @same(i32 %x) alwaysinline {
  ret i32 %x
}
define i32 @directly() {
  ret i32 0
dead:
  %x = call i32 @same(i32 %x)
  ret i32 %x
}
define i32 @through_another() {
  ret i32 0
dead:
  %x = call i32 @same(i32 %y)
  %y = call i32 @same(i32 %x)
  ret i32 %x
}
