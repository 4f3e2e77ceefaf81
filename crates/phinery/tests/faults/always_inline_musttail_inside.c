// An always_inline function that holds a musttail call must be inlined, or the link fails.
__attribute__((noinline)) int g(int x) { return x + 1; }
inline __attribute__((always_inline)) int h(int x) { __attribute__((musttail)) return g(x); }
int main(int c, char **v) { return h(c) != 2; }
