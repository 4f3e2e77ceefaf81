; passes: sroa
define i32 @half_overwritten(double %whole, i32 %half) {
  %slot = alloca double
  store double %whole, ptr %slot
  %high = getelementptr i8, ptr %slot, i64 4
  store i32 %half, ptr %high
  %low = load i32, ptr %slot
  ret i32 %low
}

define i16 @part_of_a_lane(<2 x i32> %lanes) {
  %slot = alloca <2 x i32>
  store <2 x i32> %lanes, ptr %slot
  %part = load i16, ptr %slot
  ret i16 %part
}
