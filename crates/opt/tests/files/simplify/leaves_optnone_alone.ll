; passes: quick
define i32 @f(i32 %x) noinline optnone {
  %same = add i32 %x, 0
  ret i32 %same
}
