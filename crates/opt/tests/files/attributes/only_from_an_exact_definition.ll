; passes: infer-attributes
define i32 @exact(ptr %p) {
  %v = load i32, ptr %p
  ret i32 %v
}
define linkonce_odr i32 @one_of_many(ptr %p) {
  %v = load i32, ptr %p
  ret i32 %v
}
define ptr @returns_it(ptr %p) {
  ret ptr %p
}
