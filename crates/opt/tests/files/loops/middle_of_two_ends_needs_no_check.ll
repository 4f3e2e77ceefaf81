; passes: version-loops,simplify,sweep

declare void @fail() cold noreturn
declare i1 @is_below(i64)

define i64 @search(i64 noundef %len) {
entry:
  %any = icmp ne i64 %len, 0
  br i1 %any, label %loop, label %exit

loop:
  %low = phi i64 [ 0, %entry ], [ %low.next, %inside ]
  %high = phi i64 [ %len, %entry ], [ %high.next, %inside ]
  %gap = sub i64 %high, %low
  %half = lshr i64 %gap, 1
  %middle = add i64 %low, %half
  %ok = icmp ult i64 %middle, %len
  br i1 %ok, label %inside, label %outside

inside:
  %below = call i1 @is_below(i64 %middle)
  %after = add i64 %middle, 1
  %low.next = select i1 %below, i64 %after, i64 %low
  %high.next = select i1 %below, i64 %high, i64 %middle
  %more = icmp ult i64 %low.next, %high.next
  br i1 %more, label %loop, label %exit

outside:
  call void @fail()
  unreachable

exit:
  %result = phi i64 [ 0, %entry ], [ %low.next, %inside ]
  ret i64 %result
}
