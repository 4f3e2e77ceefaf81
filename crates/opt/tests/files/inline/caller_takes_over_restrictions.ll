; passes: inline
declare void @use(ptr)

define void @probing() "probe-stack"="inline-asm" "stack-probe-size"="1024" {
  %b = alloca [3000 x i8]
  call void @use(ptr %b)
  ret void
}
define void @takes_the_smaller_probe_size() "stack-probe-size"="8192" {
  call void @probing()
  ret void
}
define void @keeps_its_frame_small() "inline-max-stacksize"="100" {
  call void @probing()
  ret void
}

define void @restricted() alwaysinline null_pointer_is_valid "no-builtin-memset" {
  call void @use(ptr null)
  ret void
}
define void @becomes_restricted() {
  call void @restricted()
  ret void
}
