; passes: simplify-counters
declare void @use(i8)

define void @raised() {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %goes.on = icmp ult i8 %i, 3
  call void @use(i8 %i)
  %next = add nuw nsw i8 %i, 1
  br i1 %goes.on, label %loop, label %out
out:
  ret void
}

; The last step is poison.
define void @at_the_signed_end() {
entry:
  br label %loop
loop:
  %i = phi i8 [ 125, %entry ], [ %next, %loop ]
  %goes.on = icmp ult i8 %i, 127
  call void @use(i8 %i)
  %next = add nsw i8 %i, 1
  br i1 %goes.on, label %loop, label %out
out:
  ret void
}

; The step from -1 is poison.
define void @through_zero() {
entry:
  br label %loop
loop:
  %i = phi i8 [ -2, %entry ], [ %next, %loop ]
  %goes.on = icmp slt i8 %i, 1
  call void @use(i8 %i)
  %next = add nuw i8 %i, 1
  br i1 %goes.on, label %loop, label %out
out:
  ret void
}

define void @may_start_past_the_end(i8 %start) {
entry:
  br label %loop
loop:
  %i = phi i8 [ %start, %entry ], [ %next, %loop ]
  %goes.on = icmp ult i8 %i, 3
  call void @use(i8 %i)
  %next = add nuw i8 %i, 1
  br i1 %goes.on, label %loop, label %out
out:
  ret void
}
