; A pass makes a constant of more than 128 bits: for a loop's step, for what a back edge passes, or to test a size.
target triple = "x86_64-unknown-linux-gnu"

@left = global i32 3

declare noalias ptr @malloc(i64)

define i1 @goes_on() noinline {
  %left = load volatile i32, ptr @left
  %fewer = sub i32 %left, 1
  store volatile i32 %fewer, ptr @left
  %goes_on = icmp sgt i32 %left, 0
  ret i1 %goes_on
}

define i256 @counts(i256 %start) noinline {
entry:
  br label %loop
loop:
  %count = phi i256 [ %start, %entry ], [ %next, %loop ]
  %goes_on = call i1 @goes_on()
  %step = zext i1 %goes_on to i256
  %next = add i256 %count, %step
  br i1 %goes_on, label %loop, label %end
end:
  ret i256 %next
}

define i256 @halve(i256 %number) noinline optnone {
  %half = lshr i256 %number, 1
  ret i256 %half
}

define i256 @passes_its_condition(i256 %start) noinline {
entry:
  br label %loop
loop:
  %number = phi i256 [ %start, %entry ], [ %half, %loop ]
  %half = call i256 @halve(i256 %number)
  %goes_on = trunc nuw i256 %half to i1
  br i1 %goes_on, label %loop, label %end
end:
  ret i256 %half
}

define noalias ptr @allocate(i256 %size) noinline optnone nounwind allockind("alloc") "alloc-family"="wide" {
  %narrow = trunc i256 %size to i64
  %memory = call ptr @malloc(i64 %narrow)
  ret ptr %memory
}

define i1 @fails(i256 %size) noinline {
  %memory = call ptr @allocate(i256 %size)
  %fails = icmp eq ptr %memory, null
  ret i1 %fails
}

define i32 @main() {
  %three = call i256 @counts(i256 0)
  %zero = call i256 @passes_its_condition(i256 %three)
  %fails = call i1 @fails(i256 %three)
  %sum = add i256 %three, %zero
  %is_wrong = icmp ne i256 %sum, 3
  %either = or i1 %is_wrong, %fails
  %status = zext i1 %either to i32
  ret i32 %status
}
