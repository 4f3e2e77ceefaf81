; passes: simplify,sweep
@table = constant [2 x ptr] [ptr @first, ptr @second]
declare i32 @first()
declare i32 @second()
define i32 @f() {
  %entry = getelementptr [2 x ptr], ptr @table, i64 0, i64 1
  %target = load ptr, ptr %entry
  %v = call i32 %target()
  ret i32 %v
}
