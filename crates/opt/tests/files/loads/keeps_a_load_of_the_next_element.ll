; passes: forward-loads
define i32 @f(ptr %base, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i32, ptr %base, i64 %i
  %v = load i32, ptr %at
  store i32 5, ptr %at
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 2
  br i1 %more, label %loop, label %out
out:
  ret i32 %v
}
