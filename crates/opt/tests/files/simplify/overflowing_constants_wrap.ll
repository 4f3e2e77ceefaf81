; passes: simplify
define i32 @product() {
  %v = mul nsw i32 42, 1103515245
  ret i32 %v
}

define i32 @shift_by_too_much() {
  %v = shl i32 1, 40
  ret i32 %v
}
