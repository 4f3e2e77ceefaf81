// What only a failure leads to is asked whether a value is constant before that is folded, and the program does not link.
#include <stdlib.h>

void is_not_constant(void);

static __attribute__((cold, noreturn, noinline)) void fail(int code) {
    int width = 3;
    if (!__builtin_constant_p(width + 1)) is_not_constant();
    exit(code);
}

int main(int count, char **words) {
    if (count == 1) fail(count - 1);
    return 1;
}
