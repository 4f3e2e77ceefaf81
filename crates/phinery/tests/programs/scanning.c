// `scanf`, `sscanf` and `rand`, whose results the C library of the machine confirms.
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    int decimal = 0, hex = 0, any = 0, read = 0, unread = -1;
    char word[16], rest[16], letter = 0;
    double real = 0;
    int count = scanf("%d %x %[^,],%3s%*c %lf %i%n %d", &decimal, &hex, word, rest, &real, &any, &read, &unread);
    printf("%d: %d %d %s %s %g %d %d %d\n", count, decimal, hex, word, rest, real, any, read, unread);
    printf("%d ", scanf(" %c", &letter));
    printf("%c %d\n", letter, scanf("%d", &unread));

    short small = 0;
    long long large = 0;
    float single = 0;
    count = sscanf("12345-9000000000 50% .25", "%3hd%*d%lld %u%% %f", &small, &large, &any, &single);
    printf("%d: %d %lld %d %g %d\n", count, small, large, any, single, sscanf("", "%d", &any));

    for (unsigned seed = 0; seed < 3; seed++) {
        printf("%d\n", rand());
        srand(seed * 2000000000u);
        printf("%d\n", rand());
    }
}
