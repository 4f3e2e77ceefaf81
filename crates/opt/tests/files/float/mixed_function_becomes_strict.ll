; passes: simplify,sweep
declare double @exp(double) memory(none) nounwind willreturn

define double @mixed() {
  %plain = fdiv double 1.0, 3.0
  %unused = call double @exp(double %plain)
  %r = call double @llvm.experimental.constrained.fadd.f64(double %plain, double 2.0, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  ret double %r
}
