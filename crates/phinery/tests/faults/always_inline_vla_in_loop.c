// The stack that an inlined function takes for an array of varying size must go back, or the loop runs out of it.
#include <alloca.h>
__attribute__((noinline)) void touch(volatile char *p) { *p = 1; }
inline __attribute__((always_inline)) void work(int n) { touch(alloca(n)); }
int main(int one, char **words) { for (int i = 0; i < 100000; i++) work(1000 * one); }
