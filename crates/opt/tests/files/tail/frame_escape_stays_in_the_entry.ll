; passes: tail-recursion
declare void @llvm.localescape(...)
declare void @g(i32)

define void @rec(i32 %n) {
entry:
  call void (...) @llvm.localescape()
  %is_last = icmp eq i32 %n, 0
  br i1 %is_last, label %done, label %again
done:
  ret void
again:
  call void @g(i32 %n)
  %less = sub i32 %n, 1
  call void @rec(i32 %less)
  ret void
}
