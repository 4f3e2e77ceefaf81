// Even an always_inline function stays out of AVX code if a call in it would then look for its result in other registers.
// flags: -Wno-psabi
typedef float v8 __attribute__((vector_size(32)));
__attribute__((weak)) v8 make(float x) { return (v8){0, 1, 2, 3, 4, 5, 6, x}; }
static inline __attribute__((always_inline)) float last(float x) { return make(x)[7]; }
__attribute__((target("avx"), noinline)) float outer(float x) { return last(x); }
int main(int one, char **words) { return outer(one + 6) != 7; }
