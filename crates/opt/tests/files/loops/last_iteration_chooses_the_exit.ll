; passes: replace-loops,simplify,sweep,simplify-cfg
define i8 @pure(i8 noundef %n, i8 noundef %limit) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %latch ]
  %inside = icmp ult i8 %i, %limit
  br i1 %inside, label %latch, label %overrun
latch:
  %next = add i8 %i, 1
  %more = icmp ne i8 %i, %n
  br i1 %more, label %loop, label %done
overrun:
  ret i8 -1
done:
  ret i8 %next
}

; Each iteration has an effect, so none may be skipped.
define i8 @stores(ptr %p, i8 noundef %n, i8 noundef %limit) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %latch ]
  %inside = icmp ult i8 %i, %limit
  br i1 %inside, label %latch, label %overrun
latch:
  store volatile i8 %i, ptr %p
  %next = add i8 %i, 1
  %more = icmp ne i8 %i, %n
  br i1 %more, label %loop, label %done
overrun:
  ret i8 -1
done:
  ret i8 %next
}
