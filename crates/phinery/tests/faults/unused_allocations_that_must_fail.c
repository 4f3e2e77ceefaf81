// An allocation that nothing uses is taken to succeed, though no object can be as large as it asks.
#include <stdint.h>
#include <stdlib.h>

#define FAILS(call) ({ void *block = call; int fails = block == NULL; free(block); fails; })

int main(void) {
  volatile size_t huge = SIZE_MAX - 7, half = (size_t)1 << 32, small = 8;
  if (!FAILS(malloc(SIZE_MAX)) || !FAILS(malloc(huge))) return 1;
  if (!FAILS(calloc(half, half)) || !FAILS(calloc(huge, 2))) return 2;
  return FAILS(malloc(small)) || FAILS(calloc(small, 4)) ? 3 : 0;
}
