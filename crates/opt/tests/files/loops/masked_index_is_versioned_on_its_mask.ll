; passes: version-loops,simplify,sweep,simplify-cfg
declare void @fail() cold noreturn

define void @f(ptr %p, i8 noundef %mask, i8 noundef %len) {
entry:
  br label %loop
loop:
  %key = load volatile i8, ptr %p
  %index = and i8 %key, %mask
  %inside = icmp ult i8 %index, %len
  br i1 %inside, label %body, label %overrun
body:
  %more = icmp ne i8 %key, 0
  br i1 %more, label %loop, label %done
overrun:
  call void @fail()
  unreachable
done:
  ret void
}
