; passes: propagate-constants,simplify-cfg
define i32 @f(i1 %again) {
entry:
  br label %loop
loop:
  %x = phi i32 [ 1, %entry ], [ %next, %latch ]
  %changed = icmp ne i32 %x, 1
  br i1 %changed, label %never, label %latch
never:
  br label %latch
latch:
  %next = phi i32 [ 2, %never ], [ %x, %loop ]
  br i1 %again, label %loop, label %out
out:
  ret i32 %next
}
