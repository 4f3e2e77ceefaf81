; passes: simplify
declare void @use(float)
declare i1 @again(i8)

define float @loses_its_flag(i1 %way, float %a, float %b) {
entry:
  br i1 %way, label %left, label %right
left:
  %with_a = insertvalue { float, i32 } poison, float %a, 0
  br label %join
right:
  %with_b = insertvalue { float, i32 } poison, float %b, 0
  br label %join
join:
  %number = phi nnan float [ %a, %left ], [ %b, %right ]
  %pair = phi { float, i32 } [ %with_a, %left ], [ %with_b, %right ]
  call void @use(float %number)
  %member = extractvalue { float, i32 } %pair, 0
  ret float %member
}

; The member is -128 in the iteration in which the counter has become poison.
define i1 @loses_its_range() {
entry:
  br label %loop
loop:
  %counter = phi i8 [ 0, %entry ], [ %next, %loop ]
  %pair = phi { i8, i8 } [ zeroinitializer, %entry ], [ %next_pair, %loop ]
  %next = add nsw i8 %counter, 1
  %wrapped = add i8 %counter, 1
  %next_pair = insertvalue { i8, i8 } poison, i8 %wrapped, 0
  %member = extractvalue { i8, i8 } %pair, 0
  %goes_on = call i1 @again(i8 %member)
  br i1 %goes_on, label %loop, label %end
end:
  %is_negative = icmp slt i8 %member, 0
  ret i1 %is_negative
}
