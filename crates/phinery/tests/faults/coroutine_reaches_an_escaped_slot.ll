; A slot that the ramp reads on its way out stays on the stack, though a resumption has its address from memory.
target triple = "x86_64-unknown-linux-gnu"

@result = global i32 0
@kept = global ptr null

declare ptr @malloc(i64)
declare void @free(ptr)

define void @fill(ptr %field) noinline optnone {
  store i32 7, ptr %field
  ret void
}

define i32 @second(ptr %pair) noinline optnone {
  %field = getelementptr i8, ptr %pair, i64 4
  %value = load i32, ptr %field
  ret i32 %value
}

define ptr @coroutine() presplitcoroutine {
entry:
  %pair = alloca [2 x i32]
  %id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)
  %size = call i64 @llvm.coro.size.i64()
  %memory = call ptr @malloc(i64 %size)
  %handle = call ptr @llvm.coro.begin(token %id, ptr %memory)
  %field = getelementptr i8, ptr %pair, i64 4
  call void @fill(ptr %field)
  store ptr %pair, ptr @kept
  %way = call i8 @llvm.coro.suspend(token none, i1 false)
  switch i8 %way, label %end [ i8 0, label %resumed
                               i8 1, label %cleanup ]
resumed:
  %kept = load ptr, ptr @kept
  %value = call i32 @second(ptr %kept)
  store i32 %value, ptr @result
  br label %cleanup
cleanup:
  %frame = call ptr @llvm.coro.free(token %id, ptr %handle)
  call void @free(ptr %frame)
  br label %end
end:
  call void @llvm.coro.end(ptr %handle, i1 false, token none)
  %last = call i32 @second(ptr %pair)
  ret ptr %handle
}

; The ramp runs far below the place where the coroutine is resumed.
define ptr @start() noinline optnone {
  %padding = alloca [4096 x i8]
  call void @fill(ptr %padding)
  %handle = call ptr @coroutine()
  ret ptr %handle
}

define i32 @main() {
  %handle = call ptr @start()
  call void @wipe()
  call void @llvm.coro.resume(ptr %handle)
  %value = load i32, ptr @result
  %status = sub i32 %value, 7
  ret i32 %status
}

define void @wipe() noinline optnone {
  %stack = alloca [8192 x i8]
  call void @llvm.memset.p0.i64(ptr %stack, i8 0, i64 8192, i1 true)
  ret void
}
