; passes: sroa,sweep
target triple = "i686-unknown-linux-gnu"

define i64 @f(i1 %c, double %real, i64 %bits) {
  %union = alloca [16 x i8], align 16
  br i1 %c, label %as_real, label %as_bits
as_real:
  store double %real, ptr %union
  br label %join
as_bits:
  store i64 %bits, ptr %union
  br label %join
join:
  %v = load i64, ptr %union
  ret i64 %v
}
