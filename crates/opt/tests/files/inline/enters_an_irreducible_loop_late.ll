; passes: always-inline,dead-globals
define internal i32 @count(i1 %early) alwaysinline {
entry:
  br i1 %early, label %first, label %second
first:
  %a = phi i32 [ 0, %entry ], [ %next, %second ]
  br label %second
second:
  %b = phi i32 [ 1, %entry ], [ %a, %first ]
  %next = add i32 %b, 1
  %again = icmp ult i32 %next, 5
  br i1 %again, label %first, label %done
done:
  ret i32 %next
}
define i32 @main() {
  %r = call i32 @count(i1 false)
  ret i32 %r
}
