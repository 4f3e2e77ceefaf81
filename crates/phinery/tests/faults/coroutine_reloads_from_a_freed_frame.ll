; A value from before a suspension is read from the frame just before its use, when the frame has been freed.
target triple = "x86_64-unknown-linux-gnu"

@result = global i32 0

declare ptr @malloc(i64)

define void @release(ptr %frame, i64 %size) noinline optnone {
  call void @llvm.memset.p0.i64(ptr %frame, i8 -1, i64 %size, i1 false)
  ret void
}

define ptr @coroutine(i32 %number) presplitcoroutine {
entry:
  %id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)
  %size = call i64 @llvm.coro.size.i64()
  %memory = call ptr @malloc(i64 %size)
  %handle = call ptr @llvm.coro.begin(token %id, ptr %memory)
  %way = call i8 @llvm.coro.suspend(token none, i1 false)
  switch i8 %way, label %end [ i8 0, label %cleanup
                               i8 1, label %cleanup ]
cleanup:
  %frame = call ptr @llvm.coro.free(token %id, ptr %handle)
  call void @release(ptr %frame, i64 %size)
  store i32 %number, ptr @result
  br label %end
end:
  call void @llvm.coro.end(ptr %handle, i1 false, token none)
  ret ptr %handle
}

define i32 @main() {
  %handle = call ptr @coroutine(i32 7)
  call void @llvm.coro.resume(ptr %handle)
  %value = load i32, ptr @result
  %status = sub i32 %value, 7
  ret i32 %status
}
