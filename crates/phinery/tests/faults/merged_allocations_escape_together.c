// Both arms start with an allocation, of which only one escapes. The one that stands for both is taken to be private.
#include <stdlib.h>

static int *volatile kept;
static volatile int number;

static void keep(int *cell) { kept = cell; }
static void poke(void) { *kept = 7; }

static void (*volatile show)(int *) = keep;
static void (*volatile hook)(void) = poke;

__attribute__((noinline)) int read_back(int is_private, int key) {
    // The table that this becomes has the function simplified once more.
    int entry;
    switch (key) {
    case 0: entry = 5; break;
    case 1: entry = 9; break;
    case 2: entry = 4; break;
    case 3: entry = 77; break;
    case 4: entry = 3; break;
    default: entry = 0;
    }
    number = entry;
    if (is_private) {
        int *own = malloc(8);
        own[0] = 1;
        own[1] = 2;
        hook();
        return own[number & 1];
    }
    int *shared = malloc(8);
    show(shared);
    *shared = 1;
    hook();
    return *shared;
}

int main(void) {
    return read_back(number, number) != 7;
}
