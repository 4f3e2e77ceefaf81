; passes: split-roots,simplify,sweep,simplify-cfg,dead-globals
target triple = "x86_64-unknown-linux-gnu"

declare float @sqrtf(float)

define float @any(float %x) strictfp {
  %r = call float @sqrtf(float noundef %x) strictfp
  ret float %r
}

define float @sum_of_squares(float %x, float %y) strictfp {
  %xx = call float @llvm.experimental.constrained.fmul.f32(float %x, float %x, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  %yy = call float @llvm.experimental.constrained.fmul.f32(float %y, float %y, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  %sum = call float @llvm.experimental.constrained.fadd.f32(float %xx, float %yy, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  %r = call float @sqrtf(float %sum) strictfp
  ret float %r
}

define float @not_the_library(float %x) strictfp "no-builtins" {
  %r = call float @sqrtf(float %x) strictfp
  ret float %r
}
