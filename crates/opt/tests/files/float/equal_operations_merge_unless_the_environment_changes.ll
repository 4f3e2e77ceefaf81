; passes: simplify,sweep,dead-globals
target triple = "x86_64-unknown-linux-gnu"

declare i32 @fesetround(i32)
declare i32 @fetestexcept(i32)
declare i32 @feclearexcept(i32)
declare void @unknown()

define void @look_at_flags(half %x, half %y, ptr %p) strictfp {
  %a = call half @llvm.experimental.constrained.fmul.f16(half %x, half %y, metadata !"round.dynamic", metadata !"fpexcept.maytrap") strictfp
  %seen = call i32 @fetestexcept(i32 61) strictfp
  %b = call half @llvm.experimental.constrained.fmul.f16(half %y, half %x, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  store half %b, ptr %p
  ret void
}

define half @clear_flags(half %x, half %y) strictfp {
  %a = call half @llvm.experimental.constrained.fmul.f16(half %x, half %y, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  %done = call i32 @feclearexcept(i32 61) strictfp
  %b = call half @llvm.experimental.constrained.fmul.f16(half %x, half %y, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  %c = call half @llvm.experimental.constrained.fmul.f16(half %x, half %y, metadata !"round.dynamic", metadata !"fpexcept.ignore") strictfp
  ret half %c
}

define half @set_mode(half %x, half %y) strictfp {
  %up = call i32 @fesetround(i32 2048) strictfp
  %a = call half @llvm.experimental.constrained.fmul.f16(half %x, half %y, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  %down = call i32 @fesetround(i32 1024) strictfp
  %b = call half @llvm.experimental.constrained.fmul.f16(half %x, half %y, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  call void @llvm.set.rounding(i32 2) strictfp
  %c = call half @llvm.experimental.constrained.fmul.f16(half %x, half %y, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  ret half %c
}

define internal void @harmless(ptr %p) {
  store i8 0, ptr %p
  ret void
}

define internal i32 @sets_another_mode(i32 %ignored) {
  %r = call i32 @fesetround(i32 0)
  ret i32 %r
}

define half @calls(half %x, half %y, ptr %p) strictfp {
  %a = call half @llvm.experimental.constrained.fmul.f16(half %x, half %y, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  call void @harmless(ptr %p) strictfp
  %b = call half @llvm.experimental.constrained.fmul.f16(half %x, half %y, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  %set = call i32 @sets_another_mode(i32 2048) strictfp
  %c = call half @llvm.experimental.constrained.fmul.f16(half %x, half %y, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  call void asm sideeffect "", ""() strictfp memory(none)
  %d = call half @llvm.experimental.constrained.fmul.f16(half %x, half %y, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  ret half %d
}

define half @changes_later_in_a_loop(half %x, i1 %again) strictfp {
entry:
  %up = call i32 @fesetround(i32 2048) strictfp
  br label %loop
loop:
  %third = call half @llvm.experimental.constrained.fdiv.f16(half 1.0, half 3.0, metadata !"round.dynamic", metadata !"fpexcept.maytrap") strictfp
  call void @unknown() strictfp
  br i1 %again, label %loop, label %exit
exit:
  ret half %third
}
