// An always_inline function with a variable-length array must be inlined, or the link fails.
inline __attribute__((always_inline)) int last(int n) { int v[n]; for (int i = 0; i < n; i++) v[i] = i; return v[n - 1]; }
int main(void) { volatile int n = 5; return last(n) != 4; }
