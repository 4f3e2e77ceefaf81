; passes: hoist,simplify,sweep
declare i1 @again() memory(none) nounwind
define void @f(ptr dereferenceable(4) align 4 %sum, i1 %c, i32 %n) {
entry:
  br label %outer
outer:
  br i1 %c, label %ahead, label %latch
ahead:
  br label %inner
inner:
  %i = phi i32 [ 0, %ahead ], [ %next, %inner ]
  %old = load i32, ptr %sum
  %new = add i32 %old, %i
  store i32 %new, ptr %sum
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %inner, label %after
after:
  br label %latch
latch:
  %repeats = call i1 @again()
  br i1 %repeats, label %outer, label %out
out:
  ret void
}
