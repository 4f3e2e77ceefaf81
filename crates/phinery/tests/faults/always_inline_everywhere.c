// None of these functions has a definition to link with, so each call of one must be inlined.
#include <stdlib.h>
#define FORCED inline __attribute__((always_inline))
#define APART __attribute__((noinline))
APART int next(int x) { return x + 1; }

FORCED int twice(int x) { return 2 * next(x); }
APART int at_a_tail_call(int x) { __attribute__((musttail)) return twice(x); }
APART __attribute__((optnone)) int without_optimization(int x) { return twice(x); }
APART __attribute__((target("arch=nocona"))) int for_another_processor(int x) { return twice(x); }

FORCED int count_down(int n);
APART int deep(int n) { if (!n) return 0; __attribute__((musttail)) return count_down(n); }
FORCED int count_down(int n) { __attribute__((musttail)) return deep(n - 1); }

FORCED __attribute__((no_builtin)) int without_builtins(int x) { return abs(x); }
FORCED int apply(int (*f)(int), int x) { return f(x); }
FORCED int pass_on(int (*f)(int), int x) { return apply(f, x) + 1; }

int even(int n), odd(int n);
FORCED int inner(int n) { return n ? odd(n - 1) + even(0) - 1 : 1; }
FORCED int outer(int n) { return inner(n) * 1; }
int odd(int n) { return n ? outer(n - 1) : 0; }
int even(int n) { return outer(n); }

int main(int one, char **words) {
  return at_a_tail_call(one) != 4 || without_optimization(one) != 4 || for_another_processor(one) != 4 ||
         deep(one * 10000000) || without_builtins(-one) != 1 || pass_on(twice, one) != 5 ||
         even(one + 9) != 1;
}
