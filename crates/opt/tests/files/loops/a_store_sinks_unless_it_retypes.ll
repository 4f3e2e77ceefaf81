; passes: hoist,sweep
define void @last_in_each_round(ptr %real, ptr %whole, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %at = getelementptr i32, ptr %whole, i64 %i
  store i32 1, ptr %at, !tbaa !2
  store float 1.0, ptr %real, !tbaa !4
  br label %latch
latch:
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

define void @before_another_type(ptr %real, ptr %whole, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  store float 1.0, ptr %real, !tbaa !4
  %at = getelementptr i32, ptr %whole, i64 %i
  store i32 1, ptr %at, !tbaa !2
  br label %latch
latch:
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!1, !1, i64 0}
!3 = !{!"float", !0, i64 0}
!4 = !{!3, !3, i64 0}
