; passes: pack-lanes
target triple = "x86_64-unknown-linux-gnu"

define i8 @f(ptr %in, i8 %sum.0) {
  %at.0 = getelementptr i8, ptr %in, i64 0
  %x.0 = load i8, ptr %at.0
  %y.0 = add nsw i8 %x.0, 3
  %sum.1 = xor i8 %sum.0, %y.0
  %at.1 = getelementptr i8, ptr %in, i64 1
  %x.1 = load i8, ptr %at.1
  %y.1 = add nsw i8 %x.1, 3
  %sum.2 = xor i8 %sum.1, %y.1
  %at.2 = getelementptr i8, ptr %in, i64 2
  %x.2 = load i8, ptr %at.2
  %y.2 = add nsw i8 %x.2, 3
  %sum.3 = xor i8 %sum.2, %y.2
  %at.3 = getelementptr i8, ptr %in, i64 3
  %x.3 = load i8, ptr %at.3
  %y.3 = add nsw i8 %x.3, 3
  %sum.4 = xor i8 %sum.3, %y.3
  %at.4 = getelementptr i8, ptr %in, i64 4
  %x.4 = load i8, ptr %at.4
  %y.4 = add nsw i8 %x.4, 3
  %sum.5 = xor i8 %sum.4, %y.4
  %at.5 = getelementptr i8, ptr %in, i64 5
  %x.5 = load i8, ptr %at.5
  %y.5 = add nsw i8 %x.5, 3
  %sum.6 = xor i8 %sum.5, %y.5
  %at.6 = getelementptr i8, ptr %in, i64 6
  %x.6 = load i8, ptr %at.6
  %y.6 = add nsw i8 %x.6, 3
  %sum.7 = xor i8 %sum.6, %y.6
  %at.7 = getelementptr i8, ptr %in, i64 7
  %x.7 = load i8, ptr %at.7
  %y.7 = add nsw i8 %x.7, 3
  %sum.8 = xor i8 %sum.7, %y.7
  ret i8 %sum.8
}
