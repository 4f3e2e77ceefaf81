; passes: simplify-cfg
; Once its branch is folded, `%join` is empty, and `%done` has another predecessor that nothing reaches.
declare void @effect()

define i32 @f(i1 %c) {
entry:
  br i1 %c, label %one, label %two
one:
  call void @effect()
  br label %join
two:
  call void @effect()
  br label %join
join:
  %x = phi i32 [ 1, %one ], [ 2, %two ]
  br i1 true, label %done, label %orphan
orphan:
  call void @effect()
  br label %done
done:
  ret i32 %x
}
