; passes: simplify,sweep,dead-globals
define half @positive(half %x) strictfp {
entry:
  %is = call i1 @llvm.experimental.constrained.fcmp.f16(half %x, half 0.0, metadata !"ogt", metadata !"fpexcept.strict") strictfp
  br i1 %is, label %yes, label %no
yes:
  %same = call half @llvm.experimental.constrained.fadd.f16(half %x, half 0.0, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  ret half %same
no:
  %kept = call half @llvm.experimental.constrained.fadd.f16(half %x, half 0.0, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  ret half %kept
}

define half @assumed_finite(half %x) {
  %size = call half @llvm.fabs.f16(half %x)
  %is = fcmp olt half %size, 0xH7C00
  call void @llvm.assume(i1 %is)
  %zero = fsub half %x, %x
  ret half %zero
}

define i1 @converted(i8 %n) {
  %x = uitofp i8 %n to half
  %r = call i1 @llvm.is.fpclass.f16(half %x, i32 63)
  ret i1 %r
}

define void @only_what_can_signal_stays(i8 %n, i16 %m) strictfp {
  %exact = call half @llvm.experimental.constrained.sitofp.f16.i8(i8 %n, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  %quiet = call i1 @llvm.experimental.constrained.fcmps.f16(half %exact, half 2.0, metadata !"olt", metadata !"fpexcept.strict") strictfp
  %rounded = call half @llvm.experimental.constrained.sitofp.f16.i16(i16 %m, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  ret void
}
