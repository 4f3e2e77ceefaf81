; passes: version-loops,simplify,sweep

; The count is read again after each store, which may change it.
define void @fill(ptr noundef %out, ptr noundef %count, i8 %byte) {
entry:
  br label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i8, ptr %out, i64 %i
  store i8 %byte, ptr %at
  %next = add nuw i64 %i, 1
  %n = load i64, ptr %count
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit

exit:
  ret void
}

; No test before the loop can bound these stores.
define void @scatter(ptr noundef %out, ptr noundef %count) {
entry:
  br label %loop

loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %mixed = xor i64 %i, 5
  %at = getelementptr inbounds i8, ptr %out, i64 %mixed
  store i8 0, ptr %at
  %next = add nuw i64 %i, 1
  %n = load i64, ptr %count
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit

exit:
  ret void
}
