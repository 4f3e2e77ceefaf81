; passes: prune-globals
@named = internal global i32 1
@through_a_constant = internal global [2 x i32] zeroinitializer
@named_by_the_dead = internal global i32 2

define internal i32 @dead() {
  %x = load i32, ptr @named_by_the_dead
  ret i32 %x
}

define void @live() {
  store ptr @named, ptr getelementptr (i8, ptr @through_a_constant, i64 4)
  ret void
}
