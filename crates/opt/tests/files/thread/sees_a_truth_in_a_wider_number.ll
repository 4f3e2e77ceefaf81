; passes: thread-jumps,sweep,simplify-cfg
declare i32 @next()
declare void @work()
define void @f(i1 %c, i32 %x) {
entry:
  br i1 %c, label %compare, label %test
compare:
  %a = call i32 @next()
  %below = icmp slt i32 %a, %x
  %wide = zext i1 %below to i32
  br label %test
test:
  %flag = phi i32 [ 0, %entry ], [ %wide, %compare ]
  %holds = icmp ne i32 %flag, 0
  br i1 %holds, label %then, label %out
then:
  call void @work()
  br label %out
out:
  ret void
}
