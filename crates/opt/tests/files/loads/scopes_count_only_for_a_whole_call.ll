; passes: lower-hints,unroll,simplify-cfg,forward-loads,simplify,sweep
; The copies of the loop keep the scope, so the load still passes them.
define i32 @declared_once(ptr %a, ptr %b) {
entry:
  call void @llvm.experimental.noalias.scope.decl(metadata !2)
  store i32 1, ptr %a, !alias.scope !2
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %cell = getelementptr inbounds i32, ptr %b, i64 %i
  store i32 2, ptr %cell, !noalias !2
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, 2
  br i1 %more, label %loop, label %done
done:
  %result = load i32, ptr %a, !alias.scope !2
  ret i32 %result
}
; The store of the first round may be what the second loads.
define i32 @declared_each_round(ptr %a, ptr %b) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  call void @llvm.experimental.noalias.scope.decl(metadata !2)
  br label %latch
latch:
  %from = getelementptr inbounds i32, ptr %a, i64 %i
  %old = load i32, ptr %from, !alias.scope !2
  %to = getelementptr inbounds i32, ptr %b, i64 %i
  store i32 2, ptr %to, !noalias !2
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, 2
  br i1 %more, label %loop, label %done
done:
  ret i32 %old
}
!0 = distinct !{!0}
!1 = distinct !{!1, !0}
!2 = !{!1}
