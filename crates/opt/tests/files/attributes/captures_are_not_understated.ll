; passes: infer-attributes
define i1 @is_null(ptr %p, i64 %offset) {
  %q = getelementptr inbounds i8, ptr %p, i64 %offset
  %r = icmp eq ptr %q, null
  ret i1 %r
}

define i1 @is_at(ptr %p, i64 %minus_address) {
  %q = getelementptr i8, ptr %p, i64 %minus_address
  %r = icmp eq ptr %q, null
  ret i1 %r
}

define void @copy(ptr %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 64, i1 false)
  ret void
}

define void @volatile_copy(ptr %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 64, i1 true)
  ret void
}
