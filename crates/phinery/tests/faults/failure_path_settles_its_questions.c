// What only a failure leads to gets few passes. Its questions must still be answered, and what they rule out must go.
#include <stdlib.h>

void does_not_exist(void);

static inline __attribute__((always_inline)) int twice(int number) {
    if (__builtin_constant_p(number) && number < 0) does_not_exist();
    return 2 * number;
}

static __attribute__((noinline)) int report(int code, char *text) {
    int sum = 0;
    for (int i = 0; i < code; i++) sum += twice(i);
    return sum + twice(3) + (__builtin_object_size(text, 2) > 8);
}

static __attribute__((cold, noreturn, noinline)) void fail(int code, char *text) {
    exit(report(code, text) != 18);
}

int main(int count, char **words) {
    if (count == 1) fail(count + 3, words[0]);
    return 1;
}
