// An always_inline function must be inlined into a caller that turns a target feature off, or the link fails.
inline __attribute__((always_inline)) int twice(int x) { return 2 * x; }
__attribute__((target("no-avx"), noinline)) int f(int x) { return twice(x); }
int main(int c, char **v) { return f(c) != 2; }
