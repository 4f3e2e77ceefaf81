; passes: unswitch,simplify-cfg
declare i1 @more()
declare void @work()
define void @f(i1 %c) {
entry:
  br label %loop
loop:
  %again = call i1 @more()
  br i1 %again, label %body, label %out
body:
  br i1 %c, label %then, label %loop
then:
  call void @work()
  br label %loop
out:
  ret void
}
