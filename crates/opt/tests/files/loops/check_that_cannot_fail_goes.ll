; passes: version-loops,simplify-cfg,sweep
define void @f(ptr %p, i8 %len) {
entry:
  %records = udiv i8 %len, 3
  %any = icmp ne i8 %records, 0
  br i1 %any, label %loop, label %out
loop:
  %r = phi i8 [ 0, %entry ], [ %next, %fine ]
  %base = mul i8 %r, 3
  %field = add i8 %base, 2
  %inside = icmp ult i8 %field, %len
  br i1 %inside, label %fine, label %panic
fine:
  store volatile i8 %field, ptr %p
  %next = add i8 %r, 1
  %more = icmp ult i8 %next, %records
  br i1 %more, label %loop, label %out
panic:
  call void @llvm.trap()
  unreachable
out:
  ret void
}
