; passes: simplify-cfg
define void @f(ptr %p) {
entry:
  br label %end
end:
  store i32 1, ptr %p
  unreachable
}
