; passes: -O2
declare i1 @step(i32)
declare void @never_defined()
define void @f(i32 %x) {
step0:
  %more0 = call i1 @step(i32 0)
  br i1 %more0, label %step1, label %out
step1:
  %more1 = call i1 @step(i32 1)
  br i1 %more1, label %step2, label %out
step2:
  %more2 = call i1 @step(i32 2)
  br i1 %more2, label %step3, label %out
step3:
  %more3 = call i1 @step(i32 3)
  br i1 %more3, label %step4, label %out
step4:
  %more4 = call i1 @step(i32 4)
  br i1 %more4, label %step5, label %out
step5:
  %more5 = call i1 @step(i32 5)
  br i1 %more5, label %step6, label %out
step6:
  %known = call i1 @llvm.is.constant.i32(i32 %x)
  %large = icmp sgt i32 %x, 10
  %wrong = and i1 %known, %large
  br i1 %wrong, label %complain, label %out
complain:
  call void @never_defined()
  br label %out
out:
  ret void
}
