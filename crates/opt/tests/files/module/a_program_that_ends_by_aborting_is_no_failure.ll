; passes: mark-failure-paths
declare void @abort() cold noreturn
define internal void @work() {
  ret void
}
define internal void @run() cold noreturn {
  call void @work()
  call void @abort()
  unreachable
}
define i32 @main() cold noreturn {
  call void @run()
  unreachable
}
