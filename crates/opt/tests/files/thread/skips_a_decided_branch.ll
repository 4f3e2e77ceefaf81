; passes: thread-jumps,sweep,simplify-cfg
declare void @work(i32)
define void @f(i1 %c, i32 %x) {
entry:
  br i1 %c, label %failed, label %test
failed:
  call void @work(i32 0)
  br label %test
test:
  %code = phi i32 [ -1, %failed ], [ %x, %entry ]
  %bad = icmp slt i32 %code, 0
  br i1 %bad, label %report, label %out
report:
  call void @work(i32 %code)
  br label %out
out:
  ret void
}
