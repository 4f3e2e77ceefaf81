; passes: simplify,sweep
define i1 @f(i32 %x, ptr %p) {
entry:
  switch i32 %x, label %other [ i32 3, label %both
                                i32 4, label %both ]
both:
  %small = icmp ult i32 %x, 5
  store i1 %small, ptr %p
  %three = icmp eq i32 %x, 3
  ret i1 %three
other:
  ret i1 false
}
