; passes: simplify,sweep,dead-globals
define half @goes(half nofpclass(snan) %x) strictfp {
  %r = call half @llvm.experimental.constrained.fadd.f16(half %x, half -0.0, metadata !"round.upward", metadata !"fpexcept.strict") strictfp
  ret half %r
}

define <2 x half> @goes_in_every_lane(<2 x half> %x) strictfp {
  %r = call nnan <2 x half> @llvm.experimental.constrained.fmul.v2f16(<2 x half> %x, <2 x half> splat (half 1.0), metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  ret <2 x half> %r
}

define x86_fp80 @divides_exactly(x86_fp80 %x) strictfp {
  %r = call x86_fp80 @llvm.experimental.constrained.fdiv.f80(x86_fp80 %x, x86_fp80 0xK40028000000000000000, metadata !"round.upward", metadata !"fpexcept.strict") strictfp
  ret x86_fp80 %r
}

define half @may_round_downward(half nofpclass(snan) %x) strictfp {
  %r = call half @llvm.experimental.constrained.fadd.f16(half %x, half -0.0, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  ret half %r
}

define half @may_be_signalling(half %x) strictfp {
  %r = call half @llvm.experimental.constrained.fadd.f16(half %x, half -0.0, metadata !"round.upward", metadata !"fpexcept.ignore") strictfp
  ret half %r
}

define half @may_be_flushed(half nofpclass(snan) %x) strictfp "denormal-fp-math"="preserve-sign" {
  %r = call half @llvm.experimental.constrained.fmul.f16(half %x, half 1.0, metadata !"round.upward", metadata !"fpexcept.ignore") strictfp
  ret half %r
}
