; passes: forward-loads
target datalayout = "e-p:32:32"
define i32 @overlaps(ptr %base) {
  %below = getelementptr i8, ptr %base, i32 2147483646
  %above = getelementptr i8, ptr %base, i32 -2147483648
  store i32 1, ptr %below, align 1
  store i8 2, ptr %above
  %value = load i32, ptr %below, align 1
  ret i32 %value
}
define i32 @adjoins(ptr %base) {
  %below = getelementptr i8, ptr %base, i32 2147483644
  %above = getelementptr i8, ptr %base, i32 -2147483648
  store i32 1, ptr %below, align 1
  store i8 2, ptr %above
  %value = load i32, ptr %below, align 1
  ret i32 %value
}
