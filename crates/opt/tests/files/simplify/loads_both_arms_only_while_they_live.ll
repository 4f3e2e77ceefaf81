; passes: simplify,sweep
declare void @may_free(ptr)

define i32 @alive(ptr align 4 dereferenceable(4) %a, ptr align 4 dereferenceable(4) %b, i1 %c) {
  %p = select i1 %c, ptr %a, ptr %b
  %v = load i32, ptr %p
  ret i32 %v
}

define i32 @freed(ptr align 4 dereferenceable(4) %a, ptr align 4 dereferenceable(4) %b, i1 %c) {
  call void @may_free(ptr %a)
  %p = select i1 %c, ptr %a, ptr %b
  %v = load i32, ptr %p
  ret i32 %v
}

define i32 @ended(ptr align 4 dereferenceable(4) %b, i1 %c) {
  %a = alloca i32
  call void @llvm.lifetime.start.p0(ptr %a)
  store volatile i32 0, ptr %a
  call void @llvm.lifetime.end.p0(ptr %a)
  %p = select i1 %c, ptr %a, ptr %b
  %v = load i32, ptr %p
  ret i32 %v
}
