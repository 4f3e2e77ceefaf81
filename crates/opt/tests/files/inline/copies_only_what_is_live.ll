; passes: inline
declare void @use(i32)

define i32 @pick(i32 %k, ptr %p) {
entry:
  %is_null = icmp eq ptr %p, null
  br i1 %is_null, label %without, label %with
without:
  call void @use(i32 0)
  br label %choose
with:
  br label %choose
choose:
  %key = phi i32 [ 0, %without ], [ %k, %with ]
  switch i32 %key, label %other [ i32 1, label %one ]
one:
  call void @use(i32 1)
  ret i32 10
other:
  call void @use(i32 2)
  ret i32 20
}

@object = global i8 0
@maybe = extern_weak global i8
define void @callers() {
  %slot = alloca i8
  call i32 @pick(i32 1, ptr %slot)
  call i32 @pick(i32 1, ptr @object)
  call i32 @pick(i32 1, ptr null)
  call i32 @pick(i32 1, ptr @maybe)
  ret void
}
