; passes: rotate-loops,simplify-cfg
declare void @step(ptr)
define void @f(ptr %state) {
entry:
  br label %test
test:
  %field = getelementptr inbounds i8, ptr %state, i64 8
  %left = load i32, ptr %field
  %done = icmp eq i32 %left, 0
  br i1 %done, label %out, label %work
work:
  call void @step(ptr %field)
  br label %test
out:
  ret void
}
