// Each operation on the edges of each format, in each rounding mode: a hash of the bits and the exception flags.
#pragma STDC FENV_ACCESS ON
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
static unsigned long hash;

static void mix(unsigned long number) { hash = (hash ^ number ^ hash >> 29) * 1099511628211; }

// Which NaN an operation gives is left open, but it must be quiet.
#define NOTE(T, bytes, expression)                                                       \
  do {                                                                                   \
    feclearexcept(FE_ALL_EXCEPT);                                                        \
    volatile T computed = expression;                                                    \
    mix(fetestexcept(FE_ALL_EXCEPT));                                                    \
    T result = computed;                                                                 \
    unsigned long words[2] = {1 + __builtin_issignaling(result)};                        \
    if (!__builtin_isnan(result)) memcpy(words, &result, bytes);                         \
    mix(words[0]), mix(words[1]);                                                        \
  } while (0)

#define EACH(T, name, others, statement)                                                 \
  for (int mode = 0; mode < 4; mode++) {                                                 \
    fesetround(modes[mode]);                                                             \
    for (int i = 0; i < 2 * count; i++)                                                  \
      for (int j = 0; j < others; j++) {                                                 \
        volatile T a = i < count ? edges[i] : -edges[i - count], b = edges[j];           \
        statement;                                                                       \
      }                                                                                  \
    printf("%s %s %d %d %lx\n", #T, name, mode, fegetround() == modes[mode], hash);      \
    hash = 0;                                                                            \
  }

#define SUITE(T, P, bytes, suffix)                                                       \
  static void suite##suffix(void) {                                                      \
    static const T edges[] = {0, P##_TRUE_MIN, P##_MIN - P##_TRUE_MIN, P##_MIN, P##_EPSILON / 2, 0.1L, 0.5, \
      1 - P##_EPSILON / 2, 1, 1 + P##_EPSILON, 2.5, 3, 2147483648.5, P##_MAX, INFINITY, NAN, __builtin_nans##suffix("")}; \
    const int count = sizeof edges / sizeof *edges;                                      \
    EACH(T, "add", count, NOTE(T, bytes, a + b))                                         \
    EACH(T, "subtract", count, NOTE(T, bytes, a - b))                                    \
    EACH(T, "multiply", count, NOTE(T, bytes, a * b))                                    \
    EACH(T, "divide", count, NOTE(T, bytes, a / b))                                      \
    EACH(T, "less", count, NOTE(float, 4, a < b))                                        \
    EACH(T, "equal", count, NOTE(float, 4, a == b))                                      \
    EACH(T, "fma", count, NOTE(T, bytes, fma##suffix(a, b, -edges[8])))                  \
    EACH(T, "sqrt", 1, NOTE(T, bytes, sqrt##suffix(a)))                                  \
    EACH(T, "rint", 1, NOTE(T, bytes, rint##suffix(a)))                                  \
    EACH(T, "nearbyint", 1, NOTE(T, bytes, nearbyint##suffix(a)))                        \
    EACH(T, "floor", 1, NOTE(T, bytes, floor##suffix(a)))                                \
    EACH(T, "float", 1, NOTE(float, 4, a))                                               \
    EACH(T, "double", 1, NOTE(double, 8, a))                                             \
    EACH(T, "to int", 1, NOTE(float, 4, ((void)(int)a, 0)))                              \
    EACH(T, "from long", 1, NOTE(T, bytes, (T)(((1L << 2 * i % 63) + 3) * (i % 2 ? -1 : 1)))) \
  }

SUITE(float, FLT, 4, f)
SUITE(double, DBL, 8, )
SUITE(long double, LDBL, (LDBL_MANT_DIG == 64 ? 10 : 16), l)

int main(void) {
  suitef();
  suite();
  suitel();
  fenv_t saved;
  volatile double third = 1;
  fesetenv(FE_DFL_ENV);
  feraiseexcept(FE_DIVBYZERO);
  feholdexcept(&saved);
  fesetround(FE_UPWARD);
  third /= 3;
  printf("held %d\n", fetestexcept(FE_ALL_EXCEPT));
  feupdateenv(&saved);
  printf("updated %d %d %d\n", fetestexcept(FE_ALL_EXCEPT), fegetround(), FLT_ROUNDS);
}
