; passes: sroa,simplify,sweep
define ptr @f(ptr %p, ptr %out) {
  %a = alloca [24 x i8], align 8
  %b = alloca [24 x i8], align 8
  call void @llvm.memset.p0.i64(ptr %a, i8 0, i64 24, i1 false)
  %field = getelementptr i8, ptr %a, i64 8
  store ptr %p, ptr %field
  call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %a, i64 24, i1 false)
  %last = getelementptr i8, ptr %b, i64 16
  %zero = load i64, ptr %last
  store i64 %zero, ptr %out
  %copy = getelementptr i8, ptr %b, i64 8
  %v = load ptr, ptr %copy
  ret ptr %v
}
