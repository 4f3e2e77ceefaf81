; passes: inline
declare void @work(ptr)
define void @forwards(ptr %p) {
  musttail call void @work(ptr %p)
  ret void
}
define void @scoped(ptr %p) {
  call void @llvm.experimental.noalias.scope.decl(metadata !0)
  store i32 1, ptr %p, !alias.scope !0
  ret void
}
define void @f(ptr %p) {
  call void @forwards(ptr %p)
  call void @scoped(ptr %p)
  ret void
}
!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
