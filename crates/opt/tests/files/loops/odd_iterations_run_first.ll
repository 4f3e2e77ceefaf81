; passes: unroll-partly,simplify,sweep,simplify-cfg
define i32 @sum(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %total = phi i32 [ 1, %entry ], [ %more, %loop ]
  %thrice = mul i32 %total, 3
  %more = xor i32 %thrice, %i
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %more
}

define i32 @main() {
  %few = call i32 @sum(i32 3)
  %even = call i32 @sum(i32 8)
  %odd = call i32 @sum(i32 21)
  %both = add i32 %few, %even
  %all = add i32 %both, %odd
  ret i32 %all
}
