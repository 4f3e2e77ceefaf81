; passes: hoist
define void @f(ptr %p, i1 %c, i32 %d, i1 %again) {
entry:
  br label %loop
loop:
  br i1 %c, label %guarded, label %latch
guarded:
  %quotient = udiv i32 100, %d
  store i32 %quotient, ptr %p
  br label %latch
latch:
  br i1 %again, label %loop, label %out
out:
  ret void
}
