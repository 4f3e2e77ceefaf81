; passes: tail-recursion,simplify-cfg
define i32 @gcd(i32 %a, i32 %b) {
entry:
  %done = icmp eq i32 %b, 0
  br i1 %done, label %out, label %again
again:
  %rest = urem i32 %a, %b
  %v = call i32 @gcd(i32 %b, i32 %rest)
  ret i32 %v
out:
  ret i32 %a
}
