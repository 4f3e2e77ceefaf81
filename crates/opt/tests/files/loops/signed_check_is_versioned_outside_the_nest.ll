; passes: version-loops,simplify,sweep,simplify-cfg
declare void @fail() cold noreturn

define void @same_test_each_time(ptr %p, i8 noundef %n, i8 noundef %len) {
entry:
  %any = icmp sgt i8 %n, 0
  br i1 %any, label %outer, label %done
outer:
  br label %inner
inner:
  %i = phi i8 [ 0, %outer ], [ %next, %body ]
  %inside = icmp slt i8 %i, %len
  br i1 %inside, label %body, label %overrun
body:
  store volatile i8 %i, ptr %p
  %next = add nsw i8 %i, 1
  %more = icmp slt i8 %next, %n
  br i1 %more, label %inner, label %latch
latch:
  %again = load volatile i1, ptr %p
  br i1 %again, label %outer, label %done
overrun:
  call void @fail()
  unreachable
done:
  ret void
}

; The length changes in the outer loop, so only the inner one is copied.
define void @new_length_each_time(ptr %p, i8 noundef %n) {
entry:
  %any = icmp sgt i8 %n, 0
  br i1 %any, label %outer, label %done
outer:
  %len = load volatile i8, ptr %p, !noundef !{}
  br label %inner
inner:
  %i = phi i8 [ 0, %outer ], [ %next, %body ]
  %inside = icmp slt i8 %i, %len
  br i1 %inside, label %body, label %overrun
body:
  store volatile i8 %i, ptr %p
  %next = add nsw i8 %i, 1
  %more = icmp slt i8 %next, %n
  br i1 %more, label %inner, label %outer
overrun:
  call void @fail()
  unreachable
done:
  ret void
}
