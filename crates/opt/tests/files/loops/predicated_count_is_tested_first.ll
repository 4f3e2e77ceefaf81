; passes: replace-loops,replace-loops,simplify,sweep,simplify-cfg

; The counter may jump over the bound and wrap. The loop that is kept for that case is not tested for again.
define i8 @may_wrap(i8 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %next = add i8 %i, 3
  %more = icmp ult i8 %i, %n
  br i1 %more, label %loop, label %done
done:
  ret i8 %i
}

define i8 @small(i8 noundef %n) optsize {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %next = add i8 %i, 3
  %more = icmp ult i8 %i, %n
  br i1 %more, label %loop, label %done
done:
  ret i8 %i
}
