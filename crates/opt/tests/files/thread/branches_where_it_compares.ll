; passes: thread-jumps,sweep,simplify-cfg
declare i32 @next()
declare void @work()
define void @f(i1 %c, i32 %x) {
entry:
  br i1 %c, label %left, label %right
left:
  %a = call i32 @next()
  %below = icmp slt i32 %a, %x
  br label %test
right:
  %b = call i32 @next()
  %equal = icmp eq i32 %b, %x
  br label %test
test:
  %holds = phi i1 [ %below, %left ], [ %equal, %right ]
  br i1 %holds, label %then, label %out
then:
  call void @work()
  br label %out
out:
  ret void
}
