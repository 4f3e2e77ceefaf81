; passes: simplify-counters,simplify,sweep
target datalayout = "e-n32:64"

define void @below(ptr %p, i32 noundef %first, i32 noundef %end) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %first, %entry ], [ %next, %body ]
  %more = icmp ult i32 %i, %end
  br i1 %more, label %body, label %done
body:
  %wide = zext i32 %i to i64
  store volatile i64 %wide, ptr %p
  %next = add i32 %i, 1
  br label %loop
done:
  ret void
}

; The last number passes this test, and the step from it wraps.
define void @at_most(ptr %p, i32 noundef %first, i32 noundef %last) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %first, %entry ], [ %next, %body ]
  %more = icmp ule i32 %i, %last
  br i1 %more, label %body, label %done
body:
  %wide = zext i32 %i to i64
  store volatile i64 %wide, ptr %p
  %next = add i32 %i, 1
  br label %loop
done:
  ret void
}
