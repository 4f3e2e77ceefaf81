// Allocated memory takes the type of its last store, so a store must not pass one of another type, or go because of one.
#include <stdlib.h>

// The float is stored first in each round, so sinking it to the exit would put it last.
__attribute__((noinline)) void alternate(float *real, int *whole, int rounds) {
  for (int i = 0; i < rounds; i++) {
    *real = i;
    whole[i & 1] = i;
  }
}

__attribute__((noinline)) void restore(int *whole, float *real) {
  *whole = 7;
  *real = 1;
  *whole = 7;
}

__attribute__((noinline)) void put_back(int *whole, float *real) {
  int saved = *whole;
  *real = 1;
  *whole = saved;
}

// Each element is read as a `long` before it becomes a `long long`, so the loop is no `memcpy`.
__attribute__((noinline)) void shift(long long *to, long *from, long count) {
  for (long i = 0; i < count; i++) to[i] = from[i];
}

int main(void) {
  volatile int rounds = 5, count = 4000;
  int *volatile cell = malloc(8);
  alternate((float *)cell, cell, rounds);
  if (*cell != 4) return 1;
  restore(cell, (float *)cell);
  if (*cell != 7) return 2;
  put_back(cell, (float *)cell);
  if (*cell != 7) return 3;
  long *volatile row = malloc(8 * (count + 1));
  for (int i = 0; i <= count; i++) row[i] = i;
  shift((long long *)row, row + 1, count);
  for (int i = 0; i < count; i++)
    if (((long long *)row)[i] != i + 1) return 4;
  return 0;
}
