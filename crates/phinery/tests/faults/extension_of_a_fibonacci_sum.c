// An extension moves inside each sum that may not overflow, once for every way to it, and the optimizer never ends.
#define TWICE(code) code code

volatile int zero, len = 20;
int table[20];

__attribute__((noinline)) void add_indices(int a, int b, int len) {
  TWICE(TWICE(TWICE(TWICE(TWICE(a += b; b += a;)))))
  for (int i = 0; i < len; i++) table[b + i] += i;
}

int main(void) {
  add_indices(zero, zero, len);
  return table[19] != 19;
}
