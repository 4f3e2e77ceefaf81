; passes: merge-common
define void @f(i1 %c, ptr %p, ptr %q) {
entry:
  br i1 %c, label %left, label %right
left:
  %a = load i32, ptr %p
  store i32 1, ptr %q
  br label %join
right:
  %b = load i32, ptr %p
  store i32 2, ptr %q
  br label %join
join:
  ret void
}
