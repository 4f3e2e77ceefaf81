; passes: switch-tables,simplify,form-selects,sweep
define i8 @spaced(i8 %x) {
entry:
  switch i8 %x, label %join [ i8 -12, label %a  i8 0, label %b  i8 12, label %c  i8 24, label %d ]
a:
  br label %join
b:
  br label %join
c:
  br label %join
d:
  br label %join
join:
  %result = phi i8 [ 0, %entry ], [ 1, %a ], [ 3, %b ], [ 5, %c ], [ 7, %d ]
  ret i8 %result
}
; These have no spacing, and three of them only pass their own numbers on. Two numbers share the last block.
define i8 @echoes(i8 %x) {
entry:
  switch i8 %x, label %join [ i8 9, label %a  i8 34, label %b  i8 92, label %c  i8 100, label %d  i8 101, label %d ]
a:
  br label %join
b:
  br label %join
c:
  br label %join
d:
  br label %join
join:
  %result = phi i8 [ 0, %entry ], [ 9, %a ], [ 34, %b ], [ 92, %c ], [ 100, %d ]
  ret i8 %result
}
