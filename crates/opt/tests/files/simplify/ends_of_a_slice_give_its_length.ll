; passes: simplify,sweep
define i64 @length(ptr %start, i64 %n) {
  %end = getelementptr inbounds nuw i32, ptr %start, i64 %n
  %e = ptrtoint ptr %end to i64
  %s = ptrtoint ptr %start to i64
  %bytes = sub i64 %e, %s
  %count = lshr exact i64 %bytes, 2
  ret i64 %count
}
define i1 @is_empty(ptr %start, i64 %n) {
  %end = getelementptr inbounds i32, ptr %start, i64 %n
  %same = icmp eq ptr %start, %end
  ret i1 %same
}
define i1 @is_null(ptr %start, i64 %n) {
  %end = getelementptr inbounds i32, ptr %start, i64 %n
  %same = icmp eq ptr %end, null
  ret i1 %same
}
define i1 @may_wrap(ptr %start, i64 %n) {
  %end = getelementptr i32, ptr %start, i64 %n
  %same = icmp eq ptr %start, %end
  ret i1 %same
}
