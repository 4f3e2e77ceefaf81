; passes: inline
target triple = "x86_64-unknown-linux-gnu"

define i32 @basic(i32 %x) "target-features"="+sse2" {
  ret i32 %x
}

define i32 @advanced(i32 %x) "target-features"="+fxsr" {
  ret i32 %x
}

define i32 @caller(i32 %x) {
  %y = call i32 @basic(i32 %x)
  %z = call i32 @advanced(i32 %y)
  ret i32 %z
}

define i32 @kernel(i32 %x) "target-features"="-sse" {
  %y = call i32 @basic(i32 %x)
  ret i32 %y
}
