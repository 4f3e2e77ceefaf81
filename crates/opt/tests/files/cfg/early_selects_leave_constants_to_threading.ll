; passes: form-plain-selects
declare void @work()
define i32 @unknown_values(i1 %c, i32 %x, i32 %y) {
entry:
  br i1 %c, label %other, label %out
other:
  br label %out
out:
  %v = phi i32 [ %x, %entry ], [ %y, %other ]
  ret i32 %v
}
define i32 @a_constant(i1 %c, i32 %x) {
entry:
  br i1 %c, label %other, label %out
other:
  br label %out
out:
  %v = phi i32 [ %x, %entry ], [ 0, %other ]
  ret i32 %v
}
define void @range(i32 %x) {
entry:
  %low = icmp sge i32 %x, 48
  br i1 %low, label %second, label %out
second:
  %high = icmp sle i32 %x, 57
  br i1 %high, label %digit, label %out
digit:
  call void @work()
  br label %out
out:
  ret void
}
define i32 @magnitude(i32 %x) {
entry:
  %is.negative = icmp slt i32 %x, 0
  br i1 %is.negative, label %other, label %out
other:
  %minus.x = sub i32 0, %x
  br label %out
out:
  %v = phi i32 [ %x, %entry ], [ %minus.x, %other ]
  ret i32 %v
}
