; passes: simplify
define void @must() {
  musttail call void null()
  ret void
}
define void @plain() {
  call void null()
  ret void
}
