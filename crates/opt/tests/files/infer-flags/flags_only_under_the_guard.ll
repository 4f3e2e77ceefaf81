; passes: infer-flags
define i32 @f(i32 %a) {
entry:
  %small = icmp slt i32 %a, 100
  br i1 %small, label %then, label %else
then:
  %guarded = add i32 %a, 1
  ret i32 %guarded
else:
  %plain = add i32 %a, 1
  ret i32 %plain
}
