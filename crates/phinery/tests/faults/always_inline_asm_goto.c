// An always_inline function with asm goto must be inlined, or its "i" operand is no constant.
static inline __attribute__((always_inline)) int is(int x, int k) {
  asm goto("cmpl %1, %0; je %l2" : : "r"(x), "i"(k) : "cc" : yes);
  return 0;
yes:
  return 1;
}
int main(int c, char **v) { return !(is(c, 1) && !is(c, 2)); }
