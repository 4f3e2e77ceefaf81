; passes: always-inline
declare i32 @personality(...)
declare void @throws(ptr)
define void @grows(i64 %size) alwaysinline {
  %slot = alloca i8, i64 %size
  call void @throws(ptr %slot)
  ret void
}
define void @plain() alwaysinline {
  call void @throws(ptr null)
  ret void
}
define i32 @catches(i64 %size) personality ptr @personality {
  invoke void @grows(i64 %size) to label %next unwind label %pad
next:
  invoke void @plain() to label %done unwind label %pad
pad:
  %exception = landingpad token catch ptr null
  ret i32 1
done:
  ret i32 0
}
