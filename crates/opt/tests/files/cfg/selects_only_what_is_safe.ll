; passes: form-selects
define i32 @cheap(i1 %c, i32 %x) {
entry:
  br i1 %c, label %then, label %join
then:
  %more = add i32 %x, 1
  br label %join
join:
  %v = phi i32 [ %more, %then ], [ 0, %entry ]
  ret i32 %v
}
define i32 @may_trap(i1 %c, i32 %x) {
entry:
  br i1 %c, label %then, label %join
then:
  %quotient = udiv i32 100, %x
  br label %join
join:
  %v = phi i32 [ %quotient, %then ], [ 0, %entry ]
  ret i32 %v
}
