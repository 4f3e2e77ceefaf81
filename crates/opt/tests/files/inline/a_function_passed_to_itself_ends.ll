; passes: always-inline
define void @again(ptr %f) alwaysinline {
  call void %f(ptr %f)
  ret void
}
define void @caller() {
  call void @again(ptr @again)
  ret void
}
