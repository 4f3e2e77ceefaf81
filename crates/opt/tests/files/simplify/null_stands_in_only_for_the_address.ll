; passes: simplify,sweep
define i1 @compared(ptr %p, ptr %q) {
  %is_null = icmp eq ptr %p, null
  br i1 %is_null, label %null, label %other
null:
  %same = icmp eq ptr %q, %p
  ret i1 %same
other:
  ret i1 false
}

define ptr @moved_back(ptr %p, i64 %base) {
  %is_null = icmp eq ptr %p, null
  br i1 %is_null, label %null, label %other
null:
  %back = getelementptr i8, ptr %p, i64 %base
  ret ptr %back
other:
  ret ptr null
}
