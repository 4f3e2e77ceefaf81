// A cycle of calls must not be cut at an always_inline function, or the link fails.
int walk(int n);
inline __attribute__((always_inline)) int step(int n) { return walk(n - 1) + walk(n - 2); }
int first(int n) { return step(n); }
int walk(int n) { return n < 2 ? n : step(n); }
int main(int c, char **v) { return first(c + 9) != 55; }
