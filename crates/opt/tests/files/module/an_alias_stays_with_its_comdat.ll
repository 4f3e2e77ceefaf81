; passes: dead-globals
$kept = comdat any
$dropped = comdat any

@in_kept = linkonce_odr alias void (), ptr @kept
@in_dropped = linkonce_odr alias void (), ptr @dropped
@in_none = linkonce_odr alias void (), ptr @plain

define weak_odr void @kept() comdat {
  ret void
}

define linkonce_odr void @dropped() comdat {
  ret void
}

define void @plain() {
  ret void
}
