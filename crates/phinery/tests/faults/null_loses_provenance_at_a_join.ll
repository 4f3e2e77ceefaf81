; A pointer at address zero is replaced by null in a phi, a select or a call's argument, and no longer leads back to its object.
target triple = "x86_64-unknown-linux-gnu"

define internal void @set(ptr %relative, i64 %base, i32 %value) {
  %cell = getelementptr i8, ptr %relative, i64 %base
  store i32 %value, ptr %cell
  ret void
}

define i32 @bump(ptr %cell, i64 %base, i1 %way) noinline {
entry:
  store i32 1, ptr %cell
  %minus = sub i64 0, %base
  %relative = getelementptr i8, ptr %cell, i64 %minus
  %is_null = icmp eq ptr %relative, null
  br i1 %is_null, label %fork, label %other
fork:
  br i1 %way, label %join, label %side
side:
  store volatile i32 1, ptr %cell
  br label %join
join:
  %joined = phi ptr [ %relative, %fork ], [ null, %side ]
  %chosen = select i1 %way, ptr %joined, ptr null
  call void @set(ptr %chosen, i64 %base, i32 2)
  %value = load i32, ptr %cell
  ret i32 %value
other:
  ret i32 -1
}

define i32 @main() {
  %cell = alloca i32
  %base = ptrtoint ptr %cell to i64
  %value = call i32 @bump(ptr %cell, i64 %base, i1 true)
  %status = sub i32 %value, 2
  ret i32 %status
}
