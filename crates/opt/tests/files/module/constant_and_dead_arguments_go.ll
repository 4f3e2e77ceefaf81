; passes: specialize-signatures
define internal i32 @local(i32 %always, i32 %unused, i32 %varies) {
  %sum = add i32 %always, %varies
  ret i32 %sum
}
define i32 @public(i32 %unused) {
  ret i32 3
}
define i32 @main() {
  %a = call i32 @local(i32 20, i32 1, i32 2)
  %b = call i32 @local(i32 20, i32 2, i32 %a)
  %c = call i32 @public(i32 0)
  ret i32 %b
}
