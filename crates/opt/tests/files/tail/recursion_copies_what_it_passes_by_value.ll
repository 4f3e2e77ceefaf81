; passes: tail-recursion
define i64 @by_value(ptr byval([2 x i64]) align 8 %state) {
  %next = alloca [2 x i64]
  %left = load i64, ptr %state
  %done = icmp eq i64 %left, 0
  br i1 %done, label %end, label %again
again:
  %fewer = sub i64 %left, 1
  store i64 %fewer, ptr %next
  %result = call i64 @by_value(ptr byval([2 x i64]) align 8 %next)
  ret i64 %result
end:
  ret i64 0
}

define i64 @by_address(ptr captures(none) %state) {
  %next = alloca [2 x i64]
  %left = load i64, ptr %state
  %done = icmp eq i64 %left, 0
  br i1 %done, label %end, label %again
again:
  %fewer = sub i64 %left, 1
  store i64 %fewer, ptr %next
  %result = call i64 @by_address(ptr %next)
  ret i64 %result
end:
  ret i64 0
}
