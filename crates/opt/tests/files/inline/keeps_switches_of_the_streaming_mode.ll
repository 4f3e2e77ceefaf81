; passes: inline
target triple = "aarch64-unknown-linux-gnu"
declare void @use_za() "aarch64_inout_za"

define i64 @streaming() alwaysinline "aarch64_pstate_sm_body" {
  %length = call i64 @llvm.vscale.i64()
  ret i64 %length
}
define void @owner() "aarch64_new_za" {
  call void @use_za()
  ret void
}
define i64 @either() "aarch64_pstate_sm_compatible" {
  %length = call i64 @llvm.vscale.i64()
  ret i64 %length
}
define void @normal() {
  call i64 @streaming()
  call void @owner()
  call i64 @either()
  ret void
}
define i64 @streaming_too() "aarch64_pstate_sm_enabled" {
  %length = call i64 @streaming()
  ret i64 %length
}
