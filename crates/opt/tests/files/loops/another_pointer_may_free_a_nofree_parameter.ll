; passes: hoist,sweep
; `nofree` speaks only of `%p`, and `%q` may be the same.

declare void @free(ptr)

define i32 @sum(ptr nofree dereferenceable(4) align 4 %p, ptr %q, i32 %count, i32 %chosen) {
entry:
  call void @free(ptr %q)
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %before = phi i32 [ 0, %entry ], [ %after, %latch ]
  %is.chosen = icmp eq i32 %i, %chosen
  br i1 %is.chosen, label %read, label %latch
read:
  %value = load i32, ptr %p
  br label %latch
latch:
  %after = phi i32 [ %value, %read ], [ %before, %loop ]
  %next = add i32 %i, 1
  %goes.on = icmp slt i32 %next, %count
  br i1 %goes.on, label %loop, label %done
done:
  ret i32 %after
}
