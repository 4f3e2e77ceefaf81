; One instruction reads, adds and writes.
define void @bump(ptr %p, i32 %by) {
  %old = load i32, ptr %p
  %new = add i32 %old, %by
  store i32 %new, ptr %p
  ret void
}

; The subtraction's flags serve the comparison.
define i64 @distance(i64 %a, i64 %b) {
  %difference = sub i64 %a, %b
  %is.same = icmp eq i64 %difference, 0
  %result = select i1 %is.same, i64 -1, i64 %difference
  ret i64 %result
}

; Without fused instructions, no sign needs to be flipped.
define float @cross(float %a, float %b, float %c) {
  %minus.c = fneg float %c
  %first = call float @llvm.fmuladd.f32(float %a, float %b, float %minus.c)
  %minus.b = fneg float %b
  %second = call float @llvm.fmuladd.f32(float %c, float %minus.b, float %first)
  ret float %second
}
