; passes: sroa,simplify,sweep
target datalayout = "E"
define i32 @f(i16 %first, i16 %second) {
  %slot = alloca i32
  store i16 %first, ptr %slot
  %rest = getelementptr i8, ptr %slot, i64 2
  store i16 %second, ptr %rest
  %v = load i32, ptr %slot
  ret i32 %v
}
