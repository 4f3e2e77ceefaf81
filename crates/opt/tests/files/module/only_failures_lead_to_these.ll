; passes: mark-failure-paths
@printers = internal constant [1 x ptr] [ptr @through_a_table]

declare void @abort() noreturn

define void @entry(i1 %fails) {
  call void @shared()
  call void @grow()
  br i1 %fails, label %failure, label %done
failure:
  call void @panic()
  unreachable
done:
  call void @serve()
  unreachable
}

define internal void @panic() cold noreturn {
  call void @backtrace(ptr @printers)
  call void @shared()
  call void @visible()
  call void @said_to_be_hot()
  call void @kept_as_written()
  call void @abort()
  unreachable
}

define internal void @backtrace(ptr %printers) {
  ret void
}

define internal void @through_a_table() {
  ret void
}

; None of the rest changes.
define internal void @shared() {
  ret void
}

define linkonce_odr void @visible() {
  ret void
}

define internal void @said_to_be_hot() hot {
  ret void
}

define internal void @kept_as_written() noinline optnone {
  ret void
}

define internal void @grow() cold {
  call void @rehash()
  ret void
}

define internal void @rehash() {
  ret void
}

define internal void @serve() noreturn {
  call void @answer()
  call void @abort()
  unreachable
}

define internal void @answer() {
  ret void
}
