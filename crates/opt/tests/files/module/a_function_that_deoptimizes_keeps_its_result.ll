; passes: specialize-signatures
declare i32 @llvm.experimental.deoptimize.i32(...)
define internal i32 @bails_out(i32 %x) {
  %result = call i32 (...) @llvm.experimental.deoptimize.i32(i32 %x) [ "deopt"() ]
  ret i32 %result
}
define void @ignores_the_result(i32 %x) {
  %unused = call i32 @bails_out(i32 %x)
  ret void
}
