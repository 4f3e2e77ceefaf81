; passes: version-loops,simplify,sweep,simplify-cfg
declare void @fail() cold noreturn

; A store may change the length, unless the two are apart.
define void @f(ptr noundef %p, ptr noundef %length, i32 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %at = phi ptr [ %p, %entry ], [ %after, %body ]
  %len = load i32, ptr %length, !noundef !{}
  %inside = icmp ult i32 %i, %len
  br i1 %inside, label %body, label %overrun
body:
  store i8 0, ptr %at
  %after = getelementptr i8, ptr %at, i64 1
  %next = add i32 %i, 1
  %more = icmp ne i32 %i, %n
  br i1 %more, label %loop, label %done
overrun:
  call void @fail()
  unreachable
done:
  ret void
}
