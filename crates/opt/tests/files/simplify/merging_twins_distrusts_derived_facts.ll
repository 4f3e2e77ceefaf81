; passes: simplify,sweep
define i1 @f(i8 %x, ptr %p) {
  %flagged = add nuw i8 %x, 128
  %high = lshr i8 %flagged, 1
  store i8 %high, ptr %p
  %plain = add i8 %x, 128
  %half = lshr i8 %plain, 1
  %big = icmp ugt i8 %half, 63
  ret i1 %big
}
