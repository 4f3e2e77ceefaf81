; passes: always-inline
declare i32 @personality(...)
declare void @throws()
declare void @clean()
define void @with_pair() alwaysinline personality ptr @personality {
  invoke void @throws() to label %done unwind label %pad
pad:
  %exception = landingpad { ptr, i32 } cleanup
  call void @clean()
  resume { ptr, i32 } %exception
done:
  ret void
}
define void @with_pointer() alwaysinline personality ptr @personality {
  invoke void @throws() to label %done unwind label %pad
pad:
  %exception = landingpad ptr cleanup
  call void @clean()
  resume ptr %exception
done:
  ret void
}
define void @has_its_own() personality ptr @personality {
  call void @with_pair()
  invoke void @with_pointer() to label %done unwind label %pad
pad:
  %exception = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %exception
done:
  ret void
}
define void @takes_the_first() {
  call void @with_pointer()
  call void @with_pair()
  ret void
}
