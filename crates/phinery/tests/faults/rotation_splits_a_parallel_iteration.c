// Rotation moves a store to the iteration before its load, and the loop's promise of independent iterations is kept.
__attribute__((noinline)) void number(int *written, int *read, int *out, long n) {
#pragma clang loop vectorize(assume_safety)
    for (long i = 0; written[i] = i, i < n; i++)
        out[i] = read[i];
}

int cells[101], out[100];
int *volatile written = cells, *volatile read_from = cells;
volatile long count = 100;

int main(void) {
    number(written, read_from, out, count);
    for (int i = 0; i < 100; i++)
        if (out[i] != i)
            return 1;
    return 0;
}
