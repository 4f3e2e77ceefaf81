; passes: dead-globals
$pair = comdat any
@partner = linkonce_odr global i32 0, comdat($pair)
@pair = linkonce_odr global i32 0, comdat
@alone = linkonce_odr global i32 0
define ptr @f() {
  ret ptr @pair
}
