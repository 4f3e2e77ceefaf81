; passes: simplify,sweep
define i1 @f(i32 %x, ptr %p) {
  %flagged = add nsw i32 %x, 5
  store i32 %flagged, ptr %p
  %plain = add i32 %x, 5
  %grew = icmp sgt i32 %plain, %x
  ret i1 %grew
}
