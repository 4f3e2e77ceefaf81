// Flags of conversions, wide atomics, frames with a base pointer, and assembly that speaks of the C code's symbols.
#include <fenv.h>
#include <math.h>
#include <stdio.h>

int original(void) { return 42; }
__asm__(".weak renamed\n.set renamed, original\n.equ FIVE, 5");
int renamed(void);

// Only the old version refuses to allocate the result.
__asm__(".symver realpath, realpath@GLIBC_2.2.5");
char *realpath(const char *, char *);

__asm__(".intel_syntax\n.text\n.globl kept\n.hidden kept\nkept: .cfi_startproc\nmov eax, edi\nret\n.cfi_endproc\n.att_syntax");
int kept(int);

static int is_invalid(volatile long double extended, volatile __float128 quad) {
#pragma STDC FENV_ACCESS ON
    feclearexcept(FE_ALL_EXCEPT);
    volatile int result = extended;
    result = quad;
    result = trunc(result);
    return fetestexcept(FE_INVALID) != 0;
}

__attribute__((noinline)) static int based(int count) {
    _Alignas(64) volatile char aligned[3] = {1, 2, 3};
    volatile char dynamic[count];
    dynamic[0] = 4;
    __asm__ volatile("xor %%ebx, %%ebx" : : : "rbx");
    return aligned[2] + dynamic[0];
}

int main(int count, char **words) {
    int five;
    unsigned char port;
    __asm__("mov $FIVE, %0" : "=r"(five));
    __asm__("movb %1, %0" : "=q"(port) : "Nd"((unsigned char)128));
    printf("%d %d %d %d %d\n", renamed(), five, port, kept(7), !realpath("/", 0));
    printf("%d %d %d %d\n", is_invalid(1, 1), is_invalid(1e10, 1), is_invalid(1, 1e10), based(count));
}
