declare void @rare()

; The loop's values keep their registers, and its back edge needs no move.
define i64 @sum(ptr %p, i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i64 [ 0, %entry ], [ %added, %latch ]
  %at = getelementptr i64, ptr %p, i64 %i
  %value = load i64, ptr %at
  %is.zero = icmp eq i64 %value, 0
  br i1 %is.zero, label %cold, label %latch
cold:
  call void @rare() cold
  br label %latch
latch:
  %added = add i64 %sum, %value
  %next = add i64 %i, 1
  %goes.on = icmp ne i64 %next, %count
  br i1 %goes.on, label %loop, label %done
done:
  ret i64 %added
}
