; passes: dead-stores
define void @both_ends(ptr %p) {
  call void @llvm.memset.p0.i64(ptr align 8 %p, i8 0, i64 32, i1 false)
  store i64 1, ptr %p
  %last = getelementptr inbounds i8, ptr %p, i64 24
  store i64 2, ptr %last
  ret void
}
define i8 @read_first(ptr %p, ptr %q) {
  call void @llvm.memset.p0.i64(ptr align 8 %p, i8 0, i64 32, i1 false)
  %seen = load i8, ptr %q
  store i64 1, ptr %p
  ret i8 %seen
}
