; A wide integer becomes words, and an extension vanishes where the bits are known.
define i128 @wide(i128 %a, ptr %p) {
  %byte = load i8, ptr %p
  %b = zext i8 %byte to i128
  %sum = add i128 %a, %b
  ret i128 %sum
}

; The address goes into the access, and the division by a constant becomes a product.
define i32 @field(ptr %rows, i64 %i) {
  %at = getelementptr inbounds { i32, i32 }, ptr %rows, i64 %i, i32 1
  %value = load i32, ptr %at
  %tenth = udiv i32 %value, 10
  ret i32 %tenth
}
