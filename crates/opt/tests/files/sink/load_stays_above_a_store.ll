; passes: sink
define i32 @f(i1 %c, ptr %p, i32 %x) {
entry:
  %old = load i32, ptr %p
  %square = mul i32 %x, %x
  store i32 0, ptr %p
  br i1 %c, label %then, label %else
then:
  %sum = add i32 %old, %square
  ret i32 %sum
else:
  ret i32 0
}
