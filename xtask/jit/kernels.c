// Each kernel gets 64 MB of zeros and a size. They call no library, and use only what `translate.rs` knows.

long fibonacci(char *memory, long n) { return n < 2 ? n : fibonacci(memory, n - 1) + fibonacci(memory, n - 2); }

long sieve(char *is_crossed, long n) {
    long primes = 0;
    for (long i = 2; i < n; i++) {
        if (is_crossed[i]) continue;
        primes++;
        for (long multiple = i * i; multiple < n; multiple += i) is_crossed[multiple] = 1;
    }
    return primes;
}

long multiply(int *a, long n) {
    int *b = a + n * n, *c = b + n * n;
    for (long i = 0; i < 2 * n * n; i++) a[i] = i % 7;
    for (long i = 0; i < n; i++)
        for (long k = 0; k < n; k++)
            for (long j = 0; j < n; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
    return c[n * n - 1];
}

static long escape_time(double real, double imaginary) {
    double x = 0, y = 0;
    long steps = 0;
    for (; steps < 200 && x * x + y * y < 4; steps++) {
        double next = x * x - y * y + real;
        y = 2 * x * y + imaginary;
        x = next;
    }
    return steps;
}

long mandelbrot(char *memory, long n) {
    long sum = 0;
    for (long row = 0; row < n; row++)
        for (long column = 0; column < n; column++) sum += escape_time(3.0 * column / n - 2, 2.0 * row / n - 1);
    return sum;
}

static unsigned next_random(unsigned state) {
    state ^= state << 13;
    state ^= state >> 17;
    return state ^ state << 5;
}

static void swap(unsigned *first, unsigned *second) {
    unsigned old = *first;
    *first = *second;
    *second = old;
}

static void quicksort(unsigned *values, long n) {
    if (n < 2) return;
    long small = 0;
    for (long i = 0; i < n - 1; i++)
        if (values[i] < values[n - 1]) swap(&values[i], &values[small++]);
    swap(&values[small], &values[n - 1]);
    quicksort(values, small);
    quicksort(values + small + 1, n - small - 1);
}

long sort(unsigned *values, long n) {
    values[0] = 1;
    for (long i = 1; i < n; i++) values[i] = next_random(values[i - 1]);
    quicksort(values, n);
    return values[n / 2];
}

#ifdef KERNEL
// For `lli`, which runs whole programs.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(int count, char **words) {
    void *memory = calloc(64, 1 << 20);
    clock_t start = clock();
    long result = KERNEL(memory, atol(words[1]));
    printf("%ld %f", result, (double)(clock() - start) / CLOCKS_PER_SEC);
}
#endif
