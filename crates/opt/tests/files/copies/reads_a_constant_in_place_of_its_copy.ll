; passes: forward-copies
@table = private constant [4 x i32] [i32 3, i32 1, i32 4, i32 1], align 4
declare void @keep(ptr)

define i32 @only_read(i64 %i) {
  %copy = alloca [4 x i32], align 4
  call void @llvm.lifetime.start.p0(ptr %copy)
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr @table, i64 16, i1 false)
  %at = getelementptr inbounds i32, ptr %copy, i64 %i
  %entry = load i32, ptr %at
  call void @llvm.lifetime.end.p0(ptr %copy)
  ret i32 %entry
}

define i32 @written(i64 %i) {
  %copy = alloca [4 x i32], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr @table, i64 16, i1 false)
  %at = getelementptr inbounds i32, ptr %copy, i64 %i
  store i32 9, ptr %at
  %entry = load i32, ptr %copy
  ret i32 %entry
}

define i1 @compared(ptr %other) {
  %copy = alloca [4 x i32], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr @table, i64 16, i1 false)
  %same = icmp eq ptr %copy, %other
  ret i1 %same
}

define void @passed_on() {
  %copy = alloca [4 x i32], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr @table, i64 16, i1 false)
  call void @keep(ptr %copy)
  ret void
}

@poisoned = private constant [2 x i32] [i32 1, i32 poison], align 4

define i32 @half_filled(i64 %i) {
  %copy = alloca [2 x i32], align 4
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr @poisoned, i64 4, i1 false)
  %at = getelementptr i32, ptr %copy, i64 %i
  %entry = load i32, ptr %at
  ret i32 %entry
}

define i32 @read_too_early(i64 %i) {
  %copy = alloca [2 x i32], align 4
  %at = getelementptr i32, ptr %copy, i64 %i
  %entry = load i32, ptr %at
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr @poisoned, i64 8, i1 false)
  ret i32 %entry
}
