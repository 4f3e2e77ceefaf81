// An always_inline function with variable arguments that it never reads must be inlined, or the link fails.
inline __attribute__((always_inline)) int first(int x, ...) { return x; }
int main(int c, char **v) { return first(c, 2, 3) != 1; }
