; Values from before a suspension are read from the frame in a block after the one that frees it.
target triple = "x86_64-unknown-linux-gnu"

@result = global i32 0
@yes = global i1 true
@no = global i1 false
@thirty = global i32 30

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
  switch i8 %way, label %end [ i8 0, label %resumed
                               i8 1, label %resumed ]
resumed:
  ; This one has a place in the frame too, but is computed by the very resumption that frees it.
  %fresh = load volatile i32, ptr @thirty
  %waits = load volatile i1, ptr @no
  br i1 %waits, label %wait, label %cleanup
wait:
  %again = call i8 @llvm.coro.suspend(token none, i1 false)
  switch i8 %again, label %end [ i8 0, label %cleanup
                                 i8 1, label %cleanup ]
cleanup:
  %frame = call ptr @llvm.coro.free(token %id, ptr %handle)
  call void @release(ptr %frame, i64 %size)
  %goes_on = load volatile i1, ptr @yes
  br i1 %goes_on, label %later, label %end
later:
  %sum = add i32 %number, %fresh
  store i32 %sum, ptr @result
  br label %end
end:
  call void @llvm.coro.end(ptr %handle, i1 false, token none)
  ret ptr %handle
}

define i32 @main() {
  %handle = call ptr @coroutine(i32 7)
  call void @llvm.coro.resume(ptr %handle)
  %value = load i32, ptr @result
  %status = sub i32 %value, 37
  ret i32 %status
}
