; passes: forward-loads
define i16 @part_of_a_lane(ptr %p, <2 x i32> %lanes) {
  store <2 x i32> %lanes, ptr %p
  %part = load i16, ptr %p
  ret i16 %part
}
