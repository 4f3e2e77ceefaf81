; passes: -O2
define internal i32 @instruction(i32 %x) "target-features"="+avx2" {
  %v = mul i32 %x, %x
  ret i32 %v
}
define internal i32 @wrapper(i32 %x) alwaysinline {
  %v = call i32 @instruction(i32 %x)
  ret i32 %v
}
define internal i32 @kernel(i32 %x) "target-features"="+avx2" {
  %v = call i32 @wrapper(i32 %x)
  ret i32 %v
}
define i32 @dispatch(i32 %x) {
  %v = call i32 @kernel(i32 %x)
  ret i32 %v
}
