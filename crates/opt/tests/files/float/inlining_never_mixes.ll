; passes: inline,dead-globals
define internal double @plain(double %x) {
  %r = call double @llvm.sqrt.f64(double %x)
  %s = fadd nsz double %r, %x
  ret double %s
}

define internal double @strict(double %x) strictfp {
  %r = call double @llvm.experimental.constrained.fmul.f64(double %x, double %x, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  ret double %r
}

define double @into_strict(double %x) strictfp {
  %r = call double @plain(double %x) strictfp
  ret double %r
}

define double @becomes_strict(double %x) {
  %r = call double @strict(double %x)
  ret double %r
}

define double @keeps_its_own_arithmetic_plain(double %x) {
  %r = call double @strict(double %x)
  %s = fadd double %r, %x
  ret double %s
}
