; passes: simplify,sweep
define <4 x i8> @reversed_twice(<4 x i8> %v) {
  %once = shufflevector <4 x i8> %v, <4 x i8> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  %twice = shufflevector <4 x i8> %once, <4 x i8> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
  ret <4 x i8> %twice
}

define <4 x i8> @rotated_twice(<4 x i8> %v) {
  %once = shufflevector <4 x i8> %v, <4 x i8> poison, <4 x i32> <i32 1, i32 2, i32 3, i32 0>
  %twice = shufflevector <4 x i8> %once, <4 x i8> poison, <4 x i32> <i32 1, i32 2, i32 3, i32 poison>
  ret <4 x i8> %twice
}

define i8 @extracted(<4 x i8> %v, <4 x i8> %w) {
  %zipped = shufflevector <4 x i8> %v, <4 x i8> %w, <4 x i32> <i32 0, i32 4, i32 1, i32 5>
  %lane = extractelement <4 x i8> %zipped, i32 3
  ret i8 %lane
}

define <4 x i8> @put_back(<4 x i8> %v) {
  %lane = extractelement <4 x i8> %v, i32 2
  %same = insertelement <4 x i8> %v, i8 %lane, i32 2
  ret <4 x i8> %same
}

define <4 x i8> @put_elsewhere(<4 x i8> %v) {
  %lane = extractelement <4 x i8> %v, i32 2
  %other = insertelement <4 x i8> %v, i8 %lane, i32 1
  ret <4 x i8> %other
}
