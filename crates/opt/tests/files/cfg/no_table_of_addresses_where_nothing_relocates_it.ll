; passes: switch-tables,sweep
target triple = "thumbv7m-unknown-none-eabi"

@a = external global i8
@b = external global i8

define i32 @numbers(i32 %k) {
entry:
  switch i32 %k, label %other [ i32 0, label %zero  i32 1, label %one  i32 2, label %two ]
zero:
  br label %join
one:
  br label %join
two:
  br label %join
other:
  unreachable
join:
  %v = phi i32 [ 5, %zero ], [ 900, %one ], [ 70000, %two ]
  ret i32 %v
}

define ptr @addresses(i32 %k) {
entry:
  switch i32 %k, label %other [ i32 0, label %zero  i32 1, label %one  i32 2, label %two ]
zero:
  br label %join
one:
  br label %join
two:
  br label %join
other:
  unreachable
join:
  %v = phi ptr [ @a, %zero ], [ @b, %one ], [ null, %two ]
  ret ptr %v
}
