; passes: describe-library,dead-stores
declare ptr @malloc(i64)
declare ptr @calloc(i64, i64)

define i1 @modest() {
  %p = call ptr @calloc(i64 8, i64 4)
  %fails = icmp eq ptr %p, null
  ret i1 %fails
}

define i1 @any_size(i64 %n) {
  %p = call ptr @malloc(i64 %n)
  %fails = icmp eq ptr %p, null
  ret i1 %fails
}

define i1 @may_wrap(i64 %n) {
  %p = call ptr @calloc(i64 %n, i64 4)
  %fails = icmp eq ptr %p, null
  ret i1 %fails
}
