; passes: simplify
; One poison lane makes all of the number poison.
define <2 x i32> @lanes(ptr %from, ptr %to) {
  %whole = load i64, ptr %from, align 8
  %lanes = load <2 x i32>, ptr %from, align 8
  store i64 %whole, ptr %to, align 8
  ret <2 x i32> %lanes
}
