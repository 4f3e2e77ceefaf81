; passes: -O2
@table = available_externally constant [2 x i32] [i32 1, i32 2]

define internal void @helper() noinline {
  call void @private()
  ret void
}
declare void @private()
define available_externally void @lent() noinline {
  call void @helper()
  ret void
}
define i32 @user(ptr %out) {
  call void @lent()
  store ptr @table, ptr %out
  %first = load i32, ptr @table
  ret i32 %first
}
