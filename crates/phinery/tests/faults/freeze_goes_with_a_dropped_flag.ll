; A sum loses `nuw` to its twin, so a freeze of its quotient goes, but the range that came from the flag still decides a test.
target triple = "x86_64-unknown-linux-gnu"

@wrapped = global i32 0
@frozen = global i32 0

define weak i1 @is_large(i32 noundef %number) {
  %sum = add nuw i32 %number, 100
  %third = udiv i32 %sum, 3
  %twin = add i32 %number, 100
  store i32 %twin, ptr @wrapped
  %fixed = freeze i32 %third
  store i32 %fixed, ptr @frozen
  %is_large = icmp ugt i32 %fixed, 5
  ret i1 %is_large
}

define i32 @main() {
  %said = call i1 @is_large(i32 -100)
  %fixed = load i32, ptr @frozen
  %is_large = icmp ugt i32 %fixed, 5
  %differs = xor i1 %said, %is_large
  %status = zext i1 %differs to i32
  ret i32 %status
}
