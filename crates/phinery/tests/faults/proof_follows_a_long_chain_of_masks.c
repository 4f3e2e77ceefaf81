// The prover follows a mask to its operands for as long as those are masks too, and overflows the optimizer's stack.
#define FOUR(code) code code code code

volatile unsigned long mask = 6, len = 20;
int table[20];

__attribute__((noinline)) void count(unsigned long first, unsigned long count, unsigned long len) {
  FOUR(FOUR(FOUR(FOUR(FOUR(FOUR(FOUR(first &= mask;)))))))
  for (unsigned long i = 0; i < count; i++) {
    if (first + i >= len) __builtin_abort();
    table[first + i]++;
  }
}

int main(void) {
  count(len, len - 4, len);
  return table[3] != 0 || table[4] != 1 || table[19] != 1;
}
