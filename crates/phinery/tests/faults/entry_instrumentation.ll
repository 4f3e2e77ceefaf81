; The hook that "instrument-function-entry" names is called only if a pass inserts the call.
; handed over: profiling
target triple = "x86_64-pc-linux-gnu"
@missed = global i32 1
define void @__cyg_profile_func_enter(ptr %function, ptr %site) noinline {
  store volatile i32 0, ptr @missed
  ret void
}
define i32 @main() "instrument-function-entry"="__cyg_profile_func_enter" {
  %r = load volatile i32, ptr @missed
  ret i32 %r
}
