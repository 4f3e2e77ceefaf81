; passes: version-loops,simplify,sweep,simplify-cfg
define void @f(ptr %p, i8 noundef %offset, i8 noundef %n, i8 noundef %len) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %fine ]
  %at = add i8 %i, %offset
  %inside = icmp ult i8 %at, %len
  br i1 %inside, label %fine, label %panic
fine:
  store volatile i8 %at, ptr %p
  %next = add i8 %i, 1
  %more = icmp ult i8 %i, %n
  br i1 %more, label %loop, label %out
panic:
  call void @llvm.trap()
  unreachable
out:
  ret void
}
