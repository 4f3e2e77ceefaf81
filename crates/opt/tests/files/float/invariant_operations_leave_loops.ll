; passes: describe-library,hoist
declare i32 @fesetround(i32)
declare i32 @fetestexcept(i32)

define void @sure(half noundef %x, half noundef %y, ptr %p, i1 %taken, i1 %again) strictfp {
entry:
  br label %loop
loop:
  %r = call half @llvm.experimental.constrained.fdiv.f16(half %x, half %y, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  store half %r, ptr %p
  br i1 %again, label %loop, label %exit
exit:
  ret void
}

define void @not_sure(half noundef %x, half noundef %y, ptr %p, i1 %taken, i1 %again) strictfp {
entry:
  br label %loop
loop:
  br i1 %taken, label %then, label %latch
then:
  %r = call half @llvm.experimental.constrained.fdiv.f16(half %x, half %y, metadata !"round.dynamic", metadata !"fpexcept.maytrap") strictfp
  store half %r, ptr %p
  br label %latch
latch:
  br i1 %again, label %loop, label %exit
exit:
  ret void
}

define void @speculated_without_its_mode(half noundef %x, half noundef %y, ptr %p, i1 %taken, i1 %again) strictfp {
entry:
  br label %loop
loop:
  br i1 %taken, label %then, label %latch
then:
  %r = call half @llvm.experimental.constrained.fdiv.f16(half %x, half %y, metadata !"round.upward", metadata !"fpexcept.ignore") strictfp
  store half %r, ptr %p
  br label %latch
latch:
  br i1 %again, label %loop, label %exit
exit:
  ret void
}

define void @flags_are_read(half noundef %x, half noundef %y, ptr %p, i1 %taken, i1 %again) strictfp {
entry:
  br label %loop
loop:
  %seen = call i32 @fetestexcept(i32 61) strictfp
  %r = call half @llvm.experimental.constrained.fdiv.f16(half %x, half %y, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  store half %r, ptr %p
  br i1 %again, label %loop, label %exit
exit:
  ret void
}

define void @mode_is_set(half noundef %x, half noundef %y, ptr %p, i1 %taken, i1 %again) strictfp {
entry:
  br label %loop
loop:
  %set = call i32 @fesetround(i32 2048) strictfp
  %r = call half @llvm.experimental.constrained.fdiv.f16(half %x, half %y, metadata !"round.dynamic", metadata !"fpexcept.ignore") strictfp
  store half %r, ptr %p
  br i1 %again, label %loop, label %exit
exit:
  ret void
}
