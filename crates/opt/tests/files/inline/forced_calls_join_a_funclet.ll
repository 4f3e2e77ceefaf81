; passes: always-inline
declare void @work()
declare i32 @__CxxFrameHandler3(...)

define void @plain() alwaysinline {
  call void @work()
  ret void
}
define void @cleaning() alwaysinline personality ptr @__CxxFrameHandler3 {
  invoke void @plain() to label %done unwind label %cleanup
cleanup:
  %pad = cleanuppad within none []
  call void @plain() [ "funclet"(token %pad) ]
  cleanupret from %pad unwind to caller
done:
  ret void
}
define void @caller() {
  call void @cleaning()
  ret void
}
