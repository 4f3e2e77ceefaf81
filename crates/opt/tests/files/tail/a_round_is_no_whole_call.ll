; passes: lower-hints,tail-recursion
define void @shift(ptr %to, ptr %from, i1 %again) {
entry:
  %value = load i32, ptr %from, !alias.scope !2
  store i32 %value, ptr %to, !noalias !2
  br i1 %again, label %more, label %done
more:
  call void @shift(ptr %from, ptr %to, i1 false)
  ret void
done:
  ret void
}
!0 = distinct !{!0}
!1 = distinct !{!1, !0}
!2 = !{!1}
