; passes: simplify
@text = constant [4 x i8] c"abcd"

; As one `i64`, a byte of poison in the source would spoil all eight.
define void @unknown_bytes(ptr %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 8, i1 false)
  ret void
}

define void @one_byte(ptr %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 1, i1 false)
  ret void
}

define void @constant_bytes(ptr %to) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr @text, i64 4, i1 false)
  ret void
}
