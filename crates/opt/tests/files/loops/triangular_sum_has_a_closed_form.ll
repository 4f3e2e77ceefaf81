; passes: replace-loops,simplify,sweep,simplify-cfg
define i32 @main() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %total, %loop ]
  %total = add i32 %sum, %i
  %next = add i32 %i, 1
  %more = icmp ule i32 %next, 100
  br i1 %more, label %loop, label %out
out:
  ret i32 %total
}
