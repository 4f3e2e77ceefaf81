; passes: pack-lanes
target triple = "x86_64-unknown-linux-gnu"

define void @apart(ptr noalias %out, ptr %in) {
  %x = load i64, ptr %in
  %a = xor i64 %x, 5
  store i64 %a, ptr %out
  %in.1 = getelementptr i8, ptr %in, i64 8
  %y = load i64, ptr %in.1
  %b = xor i64 %y, 9
  %out.1 = getelementptr i8, ptr %out, i64 8
  store i64 %b, ptr %out.1
  ret void
}

define void @may_overlap(ptr %out, ptr %in) {
  %x = load i64, ptr %in
  %a = xor i64 %x, 5
  store i64 %a, ptr %out
  %in.1 = getelementptr i8, ptr %in, i64 8
  %y = load i64, ptr %in.1
  %b = xor i64 %y, 9
  %out.1 = getelementptr i8, ptr %out, i64 8
  store i64 %b, ptr %out.1
  ret void
}

declare void @may_not_return() memory(none)

define void @may_stop_between(ptr noalias %out, ptr %in) {
  %x = load i64, ptr %in
  %in.1 = getelementptr i8, ptr %in, i64 8
  %y = load i64, ptr %in.1
  store i64 %x, ptr %out
  call void @may_not_return()
  %out.1 = getelementptr i8, ptr %out, i64 8
  store i64 %y, ptr %out.1
  ret void
}
