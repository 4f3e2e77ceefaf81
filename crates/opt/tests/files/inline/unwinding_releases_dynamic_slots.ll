; passes: always-inline,simplify-cfg,dead-globals
declare void @work(ptr)
declare i32 @personality(...)
define internal void @sized(i64 %size) alwaysinline personality ptr @personality {
entry:
  %buffer = alloca i8, i64 %size
  invoke void @work(ptr %buffer) to label %ok unwind label %pad
ok:
  call void @work(ptr %buffer)
  ret void
pad:
  %exception = landingpad { ptr, i32 } cleanup
  call void @work(ptr %buffer) nounwind
  resume { ptr, i32 } %exception
}
; The call and the `resume` both pass a restore. The other `invoke`, before which nothing is saved, does not.
define i32 @catches(i64 %size) personality ptr @personality {
entry:
  invoke void @work(ptr null) to label %next unwind label %pad
next:
  invoke void @sized(i64 %size) to label %ok unwind label %pad
ok:
  ret i32 0
pad:
  %which = phi i32 [ 1, %entry ], [ 2, %next ]
  landingpad { ptr, i32 } catch ptr null
  br label %caught
caught:
  call void @work(ptr null)
  ret i32 %which
}
; This frame ends with the exception.
define void @cleans_up(i64 %size) personality ptr @personality {
entry:
  invoke void @sized(i64 %size) to label %ok unwind label %pad
ok:
  ret void
pad:
  %exception = landingpad { ptr, i32 } cleanup
  call void @work(ptr null) nounwind
  resume { ptr, i32 } %exception
}
