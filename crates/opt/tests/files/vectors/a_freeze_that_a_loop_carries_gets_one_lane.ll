; passes: pack-lanes
target triple = "x86_64-unknown-linux-gnu"

define void @f(ptr noalias %out, ptr noalias %in, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %a = phi double [ 0.0, %entry ], [ %frozen.a, %loop ]
  %b = phi double [ 0.0, %entry ], [ %frozen.b, %loop ]
  %from.a = getelementptr [2 x double], ptr %in, i64 %i
  %from.b = getelementptr i8, ptr %from.a, i64 8
  %term.a = load double, ptr %from.a
  %term.b = load double, ptr %from.b
  %sum.a = fadd double %a, %term.a
  %sum.b = fadd double %b, %term.b
  %frozen.a = freeze double %sum.a
  %frozen.b = freeze double %sum.b
  %to.a = getelementptr [2 x double], ptr %out, i64 %i
  %to.b = getelementptr i8, ptr %to.a, i64 8
  store double %frozen.a, ptr %to.a
  store double %frozen.b, ptr %to.b
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
