; passes: specialize-signatures,simplify,merge-common
declare void @work()
declare tailcc void @spins() noreturn
define internal tailcc i32 @seven() {
  call void @work()
  ret i32 7
}
define tailcc i32 @returns_a_constant() {
  %result = tail call tailcc i32 @seven()
  ret i32 %result
}
define tailcc void @never_returns() {
  tail call tailcc void @spins()
  ret void
}
define tailcc i32 @jumps_from_both_arms(i1 %which) {
  br i1 %which, label %left, label %right
left:
  %first = tail call tailcc i32 @seven()
  ret i32 %first
right:
  %second = tail call tailcc i32 @seven()
  ret i32 %second
}
