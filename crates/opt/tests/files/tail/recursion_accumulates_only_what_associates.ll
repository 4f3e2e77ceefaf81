; passes: tail-recursion
define i32 @product(i32 %n) {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %end, label %again
again:
  %fewer = sub i32 %n, 1
  %rest = call i32 @product(i32 %fewer)
  %all = mul nsw i32 %n, %rest
  ret i32 %all
end:
  ret i32 5
}

define i32 @difference(i32 %n) {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %end, label %again
again:
  %fewer = sub i32 %n, 1
  %rest = call i32 @difference(i32 %fewer)
  %all = sub nsw i32 %n, %rest
  ret i32 %all
end:
  ret i32 5
}
