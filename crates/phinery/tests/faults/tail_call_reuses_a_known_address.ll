; A tail call gives up a live slot whose address the program has learned by comparisons, and the next slot has the same.
target triple = "x86_64-unknown-linux-gnu"

define internal i64 @locate(ptr %pointer) noinline {
entry:
  br label %next

next:
  %bit = phi i64 [ 4611686018427387904, %entry ], [ %lower, %next ]
  %known = phi i64 [ 0, %entry ], [ %address, %next ]
  %guess = or i64 %known, %bit
  %bound = inttoptr i64 %guess to ptr
  %is_above = icmp uge ptr %pointer, %bound
  %address = select i1 %is_above, i64 %guess, i64 %known
  %lower = lshr i64 %bit, 1
  %is_done = icmp eq i64 %lower, 0
  br i1 %is_done, label %done, label %next

done:
  ret i64 %address
}

define i32 @descend(i32 %depth, i64 %previous) noinline {
entry:
  %slot = alloca i64
  call void @llvm.lifetime.start.p0(ptr %slot)
  %address = call i64 @locate(ptr %slot)
  %is_same = icmp eq i64 %address, %previous
  %is_last = icmp eq i32 %depth, 0
  %stops = or i1 %is_same, %is_last
  br i1 %stops, label %stop, label %deeper

stop:
  call void @llvm.lifetime.end.p0(ptr %slot)
  %status = zext i1 %is_same to i32
  ret i32 %status

deeper:
  %less = sub i32 %depth, 1
  %result = call i32 @descend(i32 %less, i64 %address)
  call void @llvm.lifetime.end.p0(ptr %slot)
  ret i32 %result
}

define i32 @main() {
  %status = call i32 @descend(i32 3, i64 0)
  ret i32 %status
}
