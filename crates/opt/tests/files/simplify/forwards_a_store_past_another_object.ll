; passes: simplify,sweep
@other = global i32 0
define i32 @forwards(ptr noalias %p) {
  store i32 7, ptr %p
  store i32 8, ptr @other
  %v = load i32, ptr %p
  ret i32 %v
}
define i32 @may_alias(ptr %p) {
  store i32 7, ptr %p
  store i32 8, ptr @other
  %v = load i32, ptr %p
  ret i32 %v
}
