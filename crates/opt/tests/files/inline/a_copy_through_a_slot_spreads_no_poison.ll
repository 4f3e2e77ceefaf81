; passes: sroa,inline,sroa,simplify,sweep
; The slot becomes an `i64` before its caller shows that half of it is poison.
define internal void @copy(ptr %to, ptr %from) {
  %slot = alloca [8 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %slot, ptr %from, i64 8, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %slot, i64 8, i1 false)
  ret void
}

define i32 @main() {
  %from = alloca [2 x i32]
  %to = alloca [2 x i32]
  store i32 7, ptr %from
  %high = getelementptr i8, ptr %from, i64 4
  %too_far = shl i32 1, 40
  store i32 %too_far, ptr %high
  call void @copy(ptr %to, ptr %from)
  %low = load i32, ptr %to
  ret i32 %low
}
