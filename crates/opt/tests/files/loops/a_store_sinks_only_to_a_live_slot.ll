; passes: hoist,sweep
define void @alive(i64 %k, i64 %n) {
entry:
  %slot = alloca [2 x i64]
  call void @llvm.lifetime.start.p0(ptr %slot)
  %at = getelementptr i64, ptr %slot, i64 %k
  store i64 0, ptr %at
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %wanted = icmp eq i64 %i, 7
  br i1 %wanted, label %write, label %latch
write:
  store i64 %i, ptr %slot
  br label %latch
latch:
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define void @dead(i64 %k, i64 %n) {
entry:
  %slot = alloca [2 x i64]
  call void @llvm.lifetime.start.p0(ptr %slot)
  %at = getelementptr i64, ptr %slot, i64 %k
  store i64 0, ptr %at
  call void @llvm.lifetime.end.p0(ptr %slot)
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %wanted = icmp eq i64 %i, 7
  br i1 %wanted, label %write, label %latch
write:
  store i64 %i, ptr %slot
  br label %latch
latch:
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
