; passes: simplify,sweep,dead-globals
define double @exact() strictfp {
  %r = call double @llvm.experimental.constrained.fdiv.f64(double 3.0, double 4.0, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  ret double %r
}

define double @stays_for_its_exception() strictfp {
  %r = call double @llvm.experimental.constrained.fdiv.f64(double 1.0, double 3.0, metadata !"round.upward", metadata !"fpexcept.strict") strictfp
  ret double %r
}

define double @modes_disagree() strictfp {
  %r = call double @llvm.experimental.constrained.fsub.f64(double 1.0, double 1.0, metadata !"round.dynamic", metadata !"fpexcept.ignore") strictfp
  ret double %r
}

define double @quieted() strictfp {
  %r = call double @llvm.experimental.constrained.fadd.f64(double 0x7FF4000000000001, double 1.0, metadata !"round.dynamic", metadata !"fpexcept.maytrap") strictfp
  ret double %r
}

define double @input_is_flushed() strictfp "denormal-fp-math"="ieee,preserve-sign" {
  %r = call double @llvm.experimental.constrained.fmul.f64(double 0x8000000000000001, double 0x7FE0000000000000, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  ret double %r
}

define double @output_may_be_flushed() strictfp "denormal-fp-math"="dynamic" {
  %r = call double @llvm.experimental.constrained.fmul.f64(double 0x0010000000000000, double 0.5, metadata !"round.dynamic", metadata !"fpexcept.ignore") strictfp
  ret double %r
}

define double @plain_subnormal() {
  %r = fmul double 0x0000000000000001, 2.0
  ret double %r
}

define double @broken_promise(double %x) {
  %r = fadd ninf double %x, 0x7FF0000000000000
  ret double %r
}
