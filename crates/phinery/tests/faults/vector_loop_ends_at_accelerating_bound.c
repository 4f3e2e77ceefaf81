// A vector loop computes a bound whose step grows as if it did not, and takes the loop to be over when a check is due.
enum { LEN = 64 };

int table[LEN];
volatile unsigned rows = 300;

__attribute__((noinline)) unsigned overlong_rows(unsigned rows) {
  unsigned overlong = 0;
  for (unsigned row = 0, triangle = 0; row < rows; triangle += row++) {
    unsigned long end = (triangle & 7) + LEN, i = 0;
    do {
      if (i >= LEN) {
        overlong += row;
        break;
      }
      table[i] = table[i] * 3 + 1;
    } while (++i != end);
  }
  return overlong;
}

int main(void) {
  unsigned wanted = 0;
  for (volatile unsigned row = 0, triangle = 0; row < rows; triangle += row++) wanted += triangle & 7 ? row : 0;
  return overlong_rows(rows) != wanted;
}
