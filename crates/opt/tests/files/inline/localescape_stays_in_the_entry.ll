; passes: always-inline
declare void @work()
declare void @llvm.localescape(...)
define void @forced() alwaysinline {
  call void @work()
  ret void
}
define void @escapes() {
  %slot = alloca i32
  call void @forced()
  call void (...) @llvm.localescape(ptr %slot)
  call void @forced()
  ret void
}
