; passes: form-selects
declare void @may_exit()
define i32 @reads_at_once(i1 %c, ptr %p) {
entry:
  br i1 %c, label %found, label %use
found:
  call void @may_exit()
  br label %use
use:
  %q = phi ptr [ null, %entry ], [ %p, %found ]
  %v = load i32, ptr %q
  ret i32 %v
}
define i32 @may_leave_first(i1 %c, ptr %p) {
entry:
  br i1 %c, label %found, label %use
found:
  call void @may_exit()
  br label %use
use:
  %q = phi ptr [ null, %entry ], [ %p, %found ]
  call void @may_exit()
  %v = load i32, ptr %q
  ret i32 %v
}
define i32 @null_is_an_address(i1 %c, ptr %p) null_pointer_is_valid {
entry:
  br i1 %c, label %found, label %use
found:
  call void @may_exit()
  br label %use
use:
  %q = phi ptr [ null, %entry ], [ %p, %found ]
  %v = load i32, ptr %q
  ret i32 %v
}
