; passes: inline
; LLVM could inline @step into a loop, and would then take its scopes to hold across the iterations.
define internal void @add(ptr noalias %to, ptr noalias %from) {
  %old = load i32, ptr %to
  %more = load i32, ptr %from
  %sum = add i32 %old, %more
  store i32 %sum, ptr %to
  ret void
}

define void @step(ptr %to, ptr %from) {
  call void @add(ptr %to, ptr %from)
  ret void
}
