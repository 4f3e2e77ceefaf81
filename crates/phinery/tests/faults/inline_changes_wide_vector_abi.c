// A call that returns a 256-bit vector without AVX reads other registers once an always_inline function takes it to AVX code.
typedef float v8 __attribute__((vector_size(32)));
__attribute__((weak)) v8 make(float x) { return (v8){0, 1, 2, 3, 4, 5, 6, x}; }
static float inner(float x) { return make(x)[7]; }
static inline __attribute__((always_inline)) float middle(float x) { return inner(x) + 1; }
__attribute__((target("avx"), noinline)) float outer(float x) { return middle(x); }
int main(int c, char **v) { return outer(c + 6) != 8; }
