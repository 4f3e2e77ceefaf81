; passes: vectorize-loops,simplify-cfg,simplify,sweep,simplify-cfg
target triple = "x86_64-unknown-linux-gnu"

define void @two_apart(ptr %a) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %from = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %from
  %y = add i32 %x, 7
  %to = getelementptr inbounds i32, ptr %from, i64 2
  store i32 %y, ptr %to
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, 4
  br i1 %done, label %exit, label %loop, !llvm.loop !2
exit:
  ret void
}

define void @one_apart(ptr %a) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %from = getelementptr inbounds i32, ptr %a, i64 %i
  %x = load i32, ptr %from
  %y = add i32 %x, 7
  %to = getelementptr inbounds i32, ptr %from, i64 1
  store i32 %y, ptr %to
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, 4
  br i1 %done, label %exit, label %loop, !llvm.loop !1
exit:
  ret void
}

!0 = !{!"llvm.loop.vectorize.enable", i1 true}
!1 = distinct !{!1, !0}
!2 = distinct !{!2, !0}
