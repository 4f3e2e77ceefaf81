; passes: switch-tables,simplify,sweep
define i32 @f(i32 %x) {
entry:
  switch i32 %x, label %out [ i32 0, label %a
                              i32 1, label %b
                              i32 2, label %c ]
a:
  br label %out
b:
  br label %out
c:
  br label %out
out:
  %v = phi i32 [ 0, %entry ], [ 17, %a ], [ 4, %b ], [ 99, %c ]
  ret i32 %v
}
