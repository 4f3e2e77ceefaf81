; passes: forward-copies
; Only the copy lets the bytes of a `long` be read as a `double`. Without it, inlining would bring both tags to one slot.

define void @set(ptr captures(none) %p) nounwind willreturn memory(argmem: write) {
  store i64 4607182418800017408, ptr %p, !tbaa !2
  ret void
}

define double @get(ptr captures(none) %p) nounwind willreturn memory(argmem: read) {
  %value = load double, ptr %p, !tbaa !4
  ret double %value
}

define double @punned() {
  %long = alloca i64, align 8
  %double = alloca double, align 8
  call void @set(ptr %long)
  call void @llvm.memcpy.p0.p0.i64(ptr %double, ptr %long, i64 8, i1 false)
  %value = call double @get(ptr %double)
  ret double %value
}

define double @as_bytes() {
  %long = alloca i64, align 8
  %double = alloca double, align 8
  call void @set(ptr %long)
  call void @llvm.memcpy.p0.p0.i64(ptr %double, ptr %long, i64 8, i1 false), !tbaa.struct !{i64 0, i64 8, !{!5, !5, i64 0}}
  %value = call double @get(ptr %double)
  ret double %value
}

; A copy that has a type gives it to both sides, so it may go.
define i64 @typed() {
  %first = alloca i64, align 8
  %second = alloca i64, align 8
  call void @set(ptr %first)
  call void @llvm.memcpy.p0.p0.i64(ptr %second, ptr %first, i64 8, i1 false), !tbaa.struct !{i64 0, i64 8, !2}
  %value = load i64, ptr %second, !tbaa !2
  ret i64 %value
}

!0 = !{!"root"}
!1 = !{!"long", !5, i64 0}
!2 = !{!1, !1, i64 0}
!3 = !{!"double", !5, i64 0}
!4 = !{!3, !3, i64 0}
!5 = !{!"char", !0, i64 0}
