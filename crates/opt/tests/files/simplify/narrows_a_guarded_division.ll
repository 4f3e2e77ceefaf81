; passes: simplify,sweep
define i32 @f(i32 %x) {
entry:
  %positive = icmp sgt i32 %x, 0
  br i1 %positive, label %then, label %else
then:
  %shift = sdiv i32 %x, 8
  ret i32 %shift
else:
  %signed = sdiv i32 %x, 8
  ret i32 %signed
}
