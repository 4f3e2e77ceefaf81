; passes: always-inline,simplify-cfg,dead-globals
declare void @work(i32)
declare i32 @personality(...)
define internal void @inner() alwaysinline personality ptr @personality {
entry:
  invoke void @work(i32 1) to label %ok unwind label %pad
ok:
  call void @work(i32 2)
  ret void
pad:
  %exception = landingpad { ptr, i32 } cleanup
  call void @work(i32 3) nounwind
  resume { ptr, i32 } %exception
}
define i32 @f() personality ptr @personality {
entry:
  invoke void @inner() to label %ok unwind label %pad
ok:
  ret i32 0
pad:
  %caught = landingpad { ptr, i32 } catch ptr null
  %kind = extractvalue { ptr, i32 } %caught, 1
  ret i32 %kind
}
