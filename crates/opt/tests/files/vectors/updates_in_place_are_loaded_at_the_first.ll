; passes: pack-lanes
target triple = "x86_64-unknown-linux-gnu"

define void @in_place(ptr %a) {
  %x = load double, ptr %a
  %sum.x = fadd double %x, 1.0
  store double %sum.x, ptr %a
  %a.1 = getelementptr i8, ptr %a, i64 8
  %y = load double, ptr %a.1
  %sum.y = fadd double %y, 2.0
  store double %sum.y, ptr %a.1
  ret void
}

define void @second_may_be_written(ptr %a, ptr %other) {
  %x = load double, ptr %a
  %sum.x = fadd double %x, 1.0
  store double %sum.x, ptr %a
  store i8 0, ptr %other
  %a.1 = getelementptr i8, ptr %a, i64 8
  %y = load double, ptr %a.1
  %sum.y = fadd double %y, 2.0
  store double %sum.y, ptr %a.1
  ret void
}

declare void @may_not_return() memory(none)

; Only the loads could be packed here, and the second may not be there.
define <2 x double> @may_stop_between(ptr %a) {
  %x = load double, ptr %a
  store double 0.0, ptr %a
  call void @may_not_return()
  %a.1 = getelementptr i8, ptr %a, i64 8
  %y = load double, ptr %a.1
  %half = insertelement <2 x double> poison, double %x, i32 0
  %both = insertelement <2 x double> %half, double %y, i32 1
  ret <2 x double> %both
}

; The first store may be packed with the third, and must still come before the load of %y.
define <2 x double> @earlier_store_is_delayed(ptr %a, double %u, double %v) {
  %a.1 = getelementptr i8, ptr %a, i64 8
  %a.2 = getelementptr i8, ptr %a, i64 16
  %square.u = fmul double %u, %u
  %square.v = fmul double %v, %v
  store double %square.u, ptr %a.1
  %x = load double, ptr %a
  store double 0.0, ptr %a
  store double %square.v, ptr %a.2
  %y = load double, ptr %a.1
  %half = insertelement <2 x double> poison, double %x, i32 0
  %both = insertelement <2 x double> %half, double %y, i32 1
  ret <2 x double> %both
}
