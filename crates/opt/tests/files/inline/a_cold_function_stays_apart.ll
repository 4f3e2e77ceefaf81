; passes: inline
declare void @work(i32)
define internal void @grow() cold {
  call void @work(i32 0)
  call void @work(i32 1)
  call void @work(i32 2)
  call void @work(i32 3)
  call void @work(i32 4)
  call void @work(i32 5)
  call void @work(i32 6)
  call void @work(i32 7)
  call void @work(i32 8)
  call void @work(i32 9)
  ret void
}
define internal void @push() {
  call void @work(i32 0)
  call void @work(i32 1)
  call void @work(i32 2)
  call void @work(i32 3)
  call void @work(i32 4)
  call void @work(i32 5)
  call void @work(i32 6)
  call void @work(i32 7)
  call void @work(i32 8)
  call void @work(i32 9)
  ret void
}
define void @f() {
  call void @grow()
  call void @push()
  ret void
}
