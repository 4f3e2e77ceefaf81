; passes: simplify-cfg
declare void @work()
declare i32 @personality(...)
define void @f() personality ptr @personality {
entry:
  invoke void @work() to label %ok unwind label %pad
ok:
  ret void
pad:
  %exception = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %exception
}
