; passes: form-selects,sweep
declare void @work(i32)
define void @f(i32 %x) {
entry:
  %one = icmp eq i32 %x, 1
  br i1 %one, label %a, label %second
second:
  %five = icmp eq i32 %x, 5
  br i1 %five, label %b, label %out
a:
  call void @work(i32 10)
  br label %out
b:
  call void @work(i32 20)
  br label %out
out:
  ret void
}
