; passes: -O2
@methods = private constant { i64, ptr } { i64 4, ptr @double }
define i32 @f(i32 %x) {
  %v = call i32 @apply(ptr @methods, i32 %x)
  ret i32 %v
}
define i32 @apply(ptr %table, i32 %x) {
  %entry = getelementptr inbounds i8, ptr %table, i64 8
  %method = load ptr, ptr %entry
  %v = call i32 %method(i32 %x)
  ret i32 %v
}
define internal i32 @double(i32 %x) {
  %v = call i32 @sum(i32 %x, i32 %x)
  ret i32 %v
}
define internal i32 @sum(i32 %x, i32 %y) {
  %v = add i32 %x, %y
  ret i32 %v
}
