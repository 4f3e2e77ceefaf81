; passes: simplify,sweep
@text = constant [4 x i8] c"abc\00"
declare i64 @strlen(ptr)
define i64 @folds() {
  %n = call i64 @strlen(ptr @text)
  ret i64 %n
}
define i64 @freestanding() "no-builtins" {
  %n = call i64 @strlen(ptr @text)
  ret i64 %n
}
