; passes: forward-loads
declare void @clobber()
define i32 @f(i1 %c, ptr %p) {
entry:
  store i32 1, ptr %p
  br i1 %c, label %call, label %join
call:
  call void @clobber()
  br label %join
join:
  %v = load i32, ptr %p
  ret i32 %v
}
