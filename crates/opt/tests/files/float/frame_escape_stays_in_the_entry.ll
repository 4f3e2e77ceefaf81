; passes: split-roots
target triple = "x86_64-unknown-linux-gnu"
declare double @sqrt(double)
declare void @llvm.localescape(...)
define double @root(double %x) strictfp {
  %s = alloca i32
  %r = call double @sqrt(double %x) strictfp
  call void (...) @llvm.localescape(ptr %s) strictfp
  ret double %r
}
