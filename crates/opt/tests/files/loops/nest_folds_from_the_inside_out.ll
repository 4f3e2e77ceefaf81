; passes: replace-loops,simplify-cfg,replace-loops,simplify,sweep,simplify-cfg
define i4 @f(i4 noundef %rows, i4 noundef %columns) {
entry:
  br label %outer
outer:
  %row = phi i4 [ 0, %entry ], [ %row.next, %latch ]
  %total = phi i4 [ 0, %entry ], [ %sum.next, %latch ]
  br label %inner
inner:
  %column = phi i4 [ 0, %outer ], [ %column.next, %inner ]
  %sum = phi i4 [ %total, %outer ], [ %sum.next, %inner ]
  %sum.next = add i4 %sum, 1
  %column.next = add i4 %column, 1
  %more.columns = icmp ne i4 %column.next, %columns
  br i1 %more.columns, label %inner, label %latch
latch:
  %row.next = add i4 %row, 1
  %more.rows = icmp ne i4 %row.next, %rows
  br i1 %more.rows, label %outer, label %done
done:
  ret i4 %sum.next
}
