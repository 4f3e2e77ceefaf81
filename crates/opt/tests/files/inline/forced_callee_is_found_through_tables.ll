; passes: always-inline
@inner = constant ptr @early
@outer = constant ptr @inner
@late_inner = constant ptr @late
@late_outer = constant ptr @late_inner
declare void @work(i32)

define void @helper() {
  ret void
}
define void @dispatch() alwaysinline {
  %table = load ptr, ptr @outer
  %target = load ptr, ptr %table
  call void %target()
  ret void
}
; It is as high as its caller, and would share its batch.
define void @early() alwaysinline {
  call void @helper()
  ret void
}
define void @calls_early() {
  call void @dispatch()
  ret void
}

define void @dispatch_late() alwaysinline {
  %table = load ptr, ptr @late_outer
  %target = load ptr, ptr %table
  call void %target()
  ret void
}
define void @calls_late() {
  call void @dispatch_late()
  ret void
}
; It is as high too, and would stand after its caller.
define void @late() alwaysinline {
  call void @helper()
  call void @work(i32 1)
  ret void
}
