; passes: describe-library,dead-stores
declare ptr @malloc(i64)
declare void @free(ptr)
define void @f() {
  %p = call ptr @malloc(i64 4)
  store i32 1, ptr %p
  call void @free(ptr %p)
  ret void
}
