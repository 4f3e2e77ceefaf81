; passes: simplify,sweep
define i1 @neighbours(i8 %x) {
  %shifted = add nuw i8 %x, 100
  %first = icmp ult i8 %shifted, 110
  %second = icmp eq i8 %x, 10
  %either = select i1 %first, i1 true, i1 %second
  ret i1 %either
}

define i1 @between(i32 %x) {
  %above = icmp sgt i32 %x, -5
  %below = icmp slt i32 %x, 20
  %both = and i1 %above, %below
  ret i1 %both
}

define i1 @a_gap_remains(i8 %x) {
  %first = icmp ult i8 %x, 10
  %shifted = add i8 %x, -11
  %second = icmp ult i8 %shifted, 5
  %either = or i1 %first, %second
  ret i1 %either
}
