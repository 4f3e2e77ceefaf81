// Frames of every kind: large, over-aligned, dynamic, needed on one path only, and left by `longjmp`.
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#define APART __attribute__((noinline))

APART long touch(volatile char *bytes, long count) {
    bytes[0] = 1;
    bytes[count - 1] = 2;
    return bytes[0] + (uintptr_t)bytes % 16;
}

APART long large(void) {
    char bytes[70000];
    return touch(bytes, sizeof bytes);
}

APART long aligned(long a, long b, long c, long d, long e, long f, long g) {
    _Alignas(256) char bytes[300];
    char more[g];
    return touch(bytes, sizeof bytes) + (uintptr_t)bytes % 256 + touch(more, g) + a * b + c * d + e * f;
}

APART long dynamic(int count) {
    long sum = 0;
    for (int i = 1; i < count; i++) {
        char bytes[3000 * i];
        sum += touch(bytes, sizeof bytes) + aligned(1, 2, 3, 4, 5, sum, i);
    }
    return sum;
}

APART long fibonacci(long n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

APART double total(int count, ...) {
    va_list list;
    va_start(list, count);
    double sum = 0;
    while (count--) sum += va_arg(list, double) * va_arg(list, int);
    va_end(list);
    return sum;
}

APART long countdown(long n, long a, long b, long c, long d, long e, long f, long g) {
    if (n == 0) return a + 2 * f + 3 * g;
    __attribute__((musttail)) return countdown(n - 1, b, c, d, e, f, g, a + n);
}

APART long threaded(const unsigned char *code) {
    static void *const labels[] = {&&add, &&twice, &&stop};
    long value = 0;
    goto *labels[*code++];
add:
    value += 3;
    goto *labels[*code++];
twice:
    value *= 2;
    goto *labels[*code++];
stop:
    return value;
}

long all(void) {
    long sum = large() + dynamic(4) + fibonacci(6) + countdown(9, 1, 2, 3, 4, 5, 6, 7);
    sum += total(7, 1., 1, 2., 2, 3., 3, 4., 4, 5., 5, 6., 6, 7., 7);
    return sum + threaded((const unsigned char[]){0, 1, 0, 1, 2});
}

#ifndef STEPPED
static jmp_buf place;

APART void leave(int with) {
    longjmp(place, with);
}

int main(int count, char **words) {
    volatile int rounds = 0;
    long kept = all() + count;
    int with = setjmp(place);
    printf("%ld %d %ld\n", kept, with, fibonacci(kept % 7) * all());
    if (rounds++ < 2) leave(rounds + 10);
}
#endif
