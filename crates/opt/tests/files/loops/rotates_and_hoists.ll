; passes: rotate-loops,simplify-cfg,hoist,simplify,sweep
define void @f(ptr noalias %sum, ptr noalias %step, i8 %n) {
entry:
  br label %test
test:
  %i = phi i8 [ 0, %entry ], [ %next, %body ]
  %more = icmp ult i8 %i, %n
  br i1 %more, label %body, label %out
body:
  %by = load i32, ptr %step
  %old = load i32, ptr %sum
  %new = add i32 %old, %by
  store i32 %new, ptr %sum
  %next = add i8 %i, 1
  br label %test
out:
  ret void
}
