; passes: replace-loops,simplify,sweep

define void @clear_column(ptr %out, i64 noundef %pitch, i64 noundef %n) {
entry:
  br label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %index = mul i64 %i, %pitch
  %at = getelementptr inbounds i32, ptr %out, i64 %index
  store i32 0, ptr %at
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit

exit:
  ret void
}
