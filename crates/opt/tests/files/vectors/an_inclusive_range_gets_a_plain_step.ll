; passes: simplify-steps,simplify,sweep
define void @f(ptr %out, i8 %low, i8 %high) {
entry:
  br label %loop
loop:
  %i = phi i8 [ %low, %entry ], [ %next, %loop ]
  %is_done = phi i8 [ 0, %entry ], [ %flag, %loop ]
  %has_more = icmp ult i8 %i, %high
  %step = zext i1 %has_more to i8
  %next = add i8 %i, %step
  %flag = select i1 %has_more, i8 %is_done, i8 1
  store volatile i8 %i, ptr %out
  %leaves = trunc nuw i8 %flag to i1
  br i1 %leaves, label %exit, label %loop
exit:
  ret void
}
