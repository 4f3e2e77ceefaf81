@text = private unnamed_addr constant [3 x i8] c"hi\00"
@table = constant [2 x ptr] [ptr @text, ptr @get]
@zeros = global [100 x i8] zeroinitializer
@own = thread_local(initialexec) global i32 1

define weak ptr @get() {
  store i32 2, ptr @own
  ret ptr @zeros
}
