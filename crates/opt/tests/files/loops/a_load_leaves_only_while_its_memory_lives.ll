; passes: hoist,sweep
declare void @may_free(ptr)

define void @alive(ptr align 4 dereferenceable(4) %cell, ptr noalias %out, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %wanted = icmp eq i64 %i, %n
  br i1 %wanted, label %read, label %latch
read:
  %v = load i32, ptr %cell
  store i32 %v, ptr %out
  br label %latch
latch:
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, 100
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define void @freed(ptr align 4 dereferenceable(4) %cell, ptr noalias %out, i64 %n) {
entry:
  call void @may_free(ptr %cell)
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %wanted = icmp eq i64 %i, %n
  br i1 %wanted, label %read, label %latch
read:
  %v = load i32, ptr %cell
  store i32 %v, ptr %out
  br label %latch
latch:
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, 100
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
