; passes: simplify,sweep,simplify-cfg
define i1 @f(i64 %i, i64 %n, i64 %len, i64 %other) {
entry:
  %fits = icmp ule i64 %n, %len
  br i1 %fits, label %test, label %out
test:
  %more = icmp ult i64 %i, %n
  br i1 %more, label %body, label %out
body:
  %known = icmp ult i64 %i, %len
  %unknown = icmp ult i64 %i, %other
  %both = and i1 %known, %unknown
  ret i1 %both
out:
  ret i1 false
}
