; passes: form-selects,sweep
declare void @work()
define void @same_place(i8 %x) {
entry:
  %distance = add i8 %x, -48
  %is_low = icmp ult i8 %distance, 3
  br i1 %is_low, label %yes, label %next
next:
  %is_other = icmp eq i8 %x, 95
  br i1 %is_other, label %yes, label %no
yes:
  call void @work()
  ret void
no:
  ret void
}
define void @too_wide(i8 %x) {
entry:
  %is_low = icmp ult i8 %x, 40
  br i1 %is_low, label %yes, label %next
next:
  %is_other = icmp eq i8 %x, 95
  br i1 %is_other, label %yes, label %no
yes:
  call void @work()
  ret void
no:
  ret void
}
