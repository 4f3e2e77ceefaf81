; passes: simplify,sweep,simplify-cfg
declare void @may_throw()
declare i32 @personality(...)

define void @f() personality ptr @personality {
entry:
  invoke void @may_throw() to label %second unwind label %pad1
second:
  invoke void @may_throw() to label %done unwind label %pad2
done:
  ret void
pad1:
  %e1 = landingpad { ptr, i32 } cleanup
  %object1 = extractvalue { ptr, i32 } %e1, 0
  %kind1 = extractvalue { ptr, i32 } %e1, 1
  br label %resume
pad2:
  %e2 = landingpad { ptr, i32 } cleanup
  %object2 = extractvalue { ptr, i32 } %e2, 0
  %kind2 = extractvalue { ptr, i32 } %e2, 1
  br label %resume
resume:
  %object = phi ptr [ %object1, %pad1 ], [ %object2, %pad2 ]
  %kind = phi i32 [ %kind1, %pad1 ], [ %kind2, %pad2 ]
  %half = insertvalue { ptr, i32 } poison, ptr %object, 0
  %whole = insertvalue { ptr, i32 } %half, i32 %kind, 1
  resume { ptr, i32 } %whole
}
