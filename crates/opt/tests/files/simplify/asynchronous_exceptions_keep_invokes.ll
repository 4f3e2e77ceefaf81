; passes: simplify
declare i32 @__CxxFrameHandler3(...)
declare void @quiet() nounwind

define void @f() personality ptr @__CxxFrameHandler3 {
  invoke void @quiet() to label %done unwind label %pad
pad:
  %cleanup = cleanuppad within none []
  cleanupret from %cleanup unwind to caller
done:
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 2, !"eh-asynch", i32 1}
