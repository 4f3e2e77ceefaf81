; Without lifetime markers inlined slots share no room, and the recursion overflows the stack.
target triple = "x86_64-unknown-linux-gnu"
define internal void @touch(ptr %p) noinline {
  store volatile i8 0, ptr %p
  ret void
}
define internal void @step() {
  %scratch = alloca [512 x i8]
  call void @touch(ptr %scratch)
  ret void
}
define i32 @descend(i32 %depth) noinline {
  %done = icmp eq i32 %depth, 0
  br i1 %done, label %out, label %more
more:
  %less = sub i32 %depth, 1
  %r = call i32 @descend(i32 %less)
  call void @step()
  call void @step()
  call void @step()
  call void @step()
  call void @step()
  call void @step()
  call void @step()
  call void @step()
  br label %out
out:
  ret i32 0
}
@depth = global i32 5000
define i32 @main() {
  %d = load volatile i32, ptr @depth
  %r = call i32 @descend(i32 %d)
  ret i32 %r
}
