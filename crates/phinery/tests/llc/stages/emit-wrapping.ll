declare i64 @slow(i64)

; Only the path with the call has a frame.
define i64 @cached(ptr %cache, i64 %key) {
entry:
  %known = load i64, ptr %cache
  %is.missing = icmp eq i64 %known, 0
  br i1 %is.missing, label %compute, label %done
compute:
  %value = call i64 @slow(i64 %key)
  store i64 %value, ptr %cache
  br label %done
done:
  %result = phi i64 [ %known, %entry ], [ %value, %compute ]
  ret i64 %result
}
