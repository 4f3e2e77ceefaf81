; passes: fold-sizes
declare ptr @__memcpy_chk(ptr, ptr, i64, i64)
declare ptr @__memset_chk(ptr, i32, i64, i64)

define ptr @f(ptr %from, i64 %n, i1 %c) {
  %small = alloca [8 x i8]
  %large = alloca [16 x i8]
  %room = call i64 @llvm.objectsize.i64.p0(ptr %small, i1 false, i1 true, i1 false)
  %fits = call ptr @__memset_chk(ptr %small, i32 0, i64 8, i64 %room)
  %overflows = call ptr @__memcpy_chk(ptr %fits, ptr %from, i64 9, i64 %room)
  %unclear = call ptr @__memcpy_chk(ptr %small, ptr %from, i64 %n, i64 %room)
  %either = select i1 %c, ptr %small, ptr %large
  %waits = call i64 @llvm.objectsize.i64.p0(ptr %either, i1 false, i1 true, i1 false)
  %checked = call ptr @__memcpy_chk(ptr %either, ptr %from, i64 12, i64 %waits)
  ret ptr null
}
