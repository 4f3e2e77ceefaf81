; passes: simplify,sweep
define <4 x i1> @signs(<4 x i1> %truths) {
  %mask = sext <4 x i1> %truths to <4 x i8>
  %frozen = freeze <4 x i8> %mask
  %signs = icmp slt <4 x i8> %frozen, zeroinitializer
  ret <4 x i1> %signs
}
define <4 x i1> @top_bits(<4 x i1> %truths) {
  %mask = sext <4 x i1> %truths to <4 x i8>
  %top = lshr <4 x i8> %mask, splat (i8 7)
  %bits = trunc <4 x i8> %top to <4 x i1>
  ret <4 x i1> %bits
}
define <4 x i1> @never_above_zero(<4 x i1> %truths) {
  %mask = sext <4 x i1> %truths to <4 x i8>
  %signs = icmp sgt <4 x i8> %mask, zeroinitializer
  ret <4 x i1> %signs
}
