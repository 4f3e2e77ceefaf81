; passes: sroa
define i32 @f(i1 %c) {
entry:
  %slot = alloca i32
  store i32 1, ptr %slot
  br i1 %c, label %then, label %join
then:
  store i32 2, ptr %slot
  br label %join
join:
  %v = load i32, ptr %slot
  ret i32 %v
}
