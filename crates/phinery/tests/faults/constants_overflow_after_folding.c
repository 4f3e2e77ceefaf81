// Signed overflow is undefined, but clang and gcc wrap constants, also those that inlining and unrolling bring together.
#include <limits.h>

static int negated(int x) { return -x; }
static int after(int x) { return x + 1; }

__attribute__((noinline)) int hash(void) {
  int hash = 5381;
  for (int i = 0; i < 8; i++) hash = hash * 33 + i;
  return hash;
}

__attribute__((noinline)) int chosen(int first) {
  int seed = first ? 42 : 43;
  return seed * 1103515245 + 12345 < 0 ? 1 : 2;
}

int main(int argc, char **argv) {
  volatile int least = INT_MIN;
  unsigned expected = 5381;
  for (volatile unsigned i = 0; i < 8; i++) expected = expected * 33 + i;
  if (negated(INT_MIN) != least || after(INT_MAX) != least) return 1;
  if (hash() != (int)expected) return 2;
  return chosen(argc) != 1 ? 3 : 0;
}
