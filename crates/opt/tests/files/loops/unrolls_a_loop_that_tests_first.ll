; passes: unroll,simplify,sweep,simplify-cfg
declare void @work(i32)
define void @f() {
entry:
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %work ]
  %more = icmp ult i32 %i, 3
  br i1 %more, label %work, label %out
work:
  call void @work(i32 %i)
  %next = add i32 %i, 1
  br label %test
out:
  ret void
}
