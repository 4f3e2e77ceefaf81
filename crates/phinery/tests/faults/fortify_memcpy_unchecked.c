// Under _FORTIFY_SOURCE, memcpy's checker learns the size of a local array only if glibc's wrapper is inlined.
// flags: -D_FORTIFY_SOURCE=2
#include <string.h>
static volatile size_t told = __USE_FORTIFY_LEVEL ? 0 : 24;  // -O0 is never fortified
__attribute__((weak, noinline)) void *__memcpy_chk(void *to, const void *from, size_t n, size_t room) {
  told = room;
  for (size_t i = 0; i < n; i++) ((volatile char *)to)[i] = ((const char *)from)[i];
  return to;
}
int main(void) {
  char name[24]; volatile size_t n = 4;
  memcpy(name, "abc", n);
  return told != 24 || name[1] != 'b';
}
