/* The source of collatz.ll, which is what clang hands to its optimizer:
   clang-22 -O2 -Xclang -disable-llvm-passes -fno-discard-value-names -fno-ident -S -emit-llvm collatz.c */
int printf(const char *, ...);

static int is_even(unsigned long n) { return n % 2 == 0; }

static unsigned long next(unsigned long n) { return is_even(n) ? n / 2 : 3 * n + 1; }

int steps(unsigned long n) {
  int count = 0;
  for (; n != 1; count++) n = next(n);
  return count;
}

int main(void) {
  printf("27 takes %d steps\n", steps(27));
  return 0;
}
