// An always_inline function must be inlined into a no_builtin caller, or the link fails.
inline __attribute__((always_inline)) int twice(int x) { return 2 * x; }
__attribute__((no_builtin, noinline)) int f(int x) { return twice(x); }
int main(int c, char **v) { return f(c) != 2; }
