// A recursion that becomes a loop divides on its way down, though the program ends before it comes back to divide.
#include <stdlib.h>

__attribute__((noinline)) int sum_of_shares(int n, int parts) {
    if (n == 0) {
        if (parts == 0)
            exit(0);
        return 0;
    }
    int rest = sum_of_shares(n - 1, parts);
    return rest + n / parts;
}

volatile int depth = 3, parts = 0;

int main(void) {
    sum_of_shares(depth, parts);
    return 1;
}
