; passes: always-inline,dead-globals
declare void @work()
declare i32 @personality(...)
declare void @llvm.experimental.patchpoint.void(i64, i32, ptr, i32, ...)
declare void @llvm.experimental.stackmap(i64, i32, ...)
define internal void @patched() alwaysinline {
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 0, i32 0)
  call void (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.void(i64 1, i32 15, ptr @work, i32 0)
  ret void
}
define i32 @catches() personality ptr @personality {
entry:
  invoke void @patched() to label %ok unwind label %pad
ok:
  ret i32 0
pad:
  %exception = landingpad { ptr, i32 } catch ptr null
  ret i32 1
}
