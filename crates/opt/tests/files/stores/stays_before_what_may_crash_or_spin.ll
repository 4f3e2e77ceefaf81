; passes: dead-stores
define void @plain(ptr noalias %p, ptr %q) {
  store i32 1, ptr %p
  store i32 0, ptr %q
  store i32 2, ptr %p
  ret void
}

define void @volatile_store(ptr noalias %p, ptr %q) {
  store i32 1, ptr %p
  store volatile i32 0, ptr %q
  store i32 2, ptr %p
  ret void
}

define void @volatile_fill(ptr noalias %p, ptr %q) {
  store i32 1, ptr %p
  call void @llvm.memset.p0.i64(ptr %q, i8 0, i64 64, i1 true)
  store i32 2, ptr %p
  ret void
}

define void @endless(ptr noalias %p, i1 %waits) {
  store i32 1, ptr %p
  br i1 %waits, label %spin, label %done
spin:
  br label %spin
done:
  store i32 2, ptr %p
  ret void
}
