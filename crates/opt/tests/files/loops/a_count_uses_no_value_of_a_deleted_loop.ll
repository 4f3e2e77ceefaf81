; passes: replace-loops
; A loop's count takes a value from the exit test of an earlier loop, which is deleted at the same time.
target triple = "x86_64-unknown-linux-gnu"

@numbers = global [2 x i32] [i32 1, i32 -3]

define i32 @count(ptr %numbers, i32 noundef %x, i32 noundef %y, i32 noundef %n) mustprogress noinline {
entry:
  br label %search
search:
  %at = phi ptr [ %numbers, %entry ], [ %next, %search ]
  %number = load i32, ptr %at
  %next = getelementptr i32, ptr %at, i64 1
  %low = add i32 %x, %number
  %high = add i32 %y, %number
  %is_ordered = icmp ule i32 %low, %high
  br i1 %is_ordered, label %found, label %search
found:
  br label %loop
loop:
  %i = phi i32 [ 0, %found ], [ %i.next, %loop ]
  %sum = phi i32 [ 0, %found ], [ %sum.next, %loop ]
  %is_within = icmp ult i32 %i, %n
  %differ = icmp ne i32 %x, %y
  %stays = and i1 %is_within, %differ
  %step = select i1 %stays, i32 1, i32 0
  %i.next = add i32 %i, %step
  %sum.next = add i32 %sum, 3
  br i1 %stays, label %loop, label %done
done:
  ret i32 %sum
}

define i32 @main() noinline optnone {
  %sum = call i32 @count(ptr @numbers, i32 3, i32 2, i32 10)
  %status = sub i32 %sum, 30
  ret i32 %status
}
