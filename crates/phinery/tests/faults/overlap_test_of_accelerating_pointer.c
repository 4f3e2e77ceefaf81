// The test before a copy loop computes an address whose step grows as if it did not, and `memcpy` gets ranges that overlap.
enum { ROWS = 12, LEN = 100, GAP = 30, SIZE = 400 };

volatile int rows = ROWS;
volatile long len = LEN;

__attribute__((noinline)) void spread(char *to, const char *from, long rows, long len) {
  for (long row = 0; row < rows; row++) {
    for (long i = 0; i < len; i++) to[i] = from[i];
    to += row;
  }
}

int main(void) {
  static char got[SIZE];
  static volatile char wanted[SIZE];
  for (int i = 0; i < SIZE; i++) got[i] = wanted[i] = i * 7 + 1;
  spread(got + GAP, got, rows, len);
  for (int row = 0, to = GAP; row < ROWS; to += row++)
    for (int i = 0; i < LEN; i++) wanted[to + i] = wanted[i];
  for (int i = 0; i < SIZE; i++)
    if (got[i] != wanted[i]) return 1;
}
