// Inline and module-level assembly, with each kind of constraint.
#include <stdio.h>

__asm__(".pushsection .text.own,\"ax\",@progbits\n"
        ".globl tripled\n.hidden tripled\n.type tripled,@function\n"
        "tripled: lea (%rdi,%rdi,2), %rax\n ret\n"
        ".size tripled, .-tripled\n.popsection");
long tripled(long);

typedef int int4 __attribute__((vector_size(16)));
static long cell = 5;

__attribute__((noinline)) int jumps(int number) {
    int doubled;
    __asm__ goto("lea (%q1,%q1), %0; test %1, %1; js %l2" : "=&r"(doubled) : "r"(number) : "cc" : negative);
    return doubled;
negative:
    return doubled - 1000;
}

int main(int count, char **words) {
    long sum = count, local = 40;
    unsigned char carry, high;
    __asm__("add %2, %0" : "+r"(sum), "=@ccc"(carry) : "ri"(-1L));
    __asm__("lock; addq %2, %0; incq %1" : "+m"(cell), "+m"(local) : "er"(sum + 7) : "cc");
    __asm__("mov %h1, %b0" : "=Q"(high) : "Q"(0x1234 + count));
    printf("%ld %d %ld %ld %d\n", sum, carry, cell, local, high);

    unsigned long low, upper;
    __asm__("mulq %3" : "=a"(low), "=d"(upper) : "0"(-count), "rm"(12345L));
    register long tenth __asm__("r10") = 9;
    __asm__("{lea %c2(%1), %0|lea %0, [%1 + %c2]}" : "=r"(sum) : "r"(tenth), "i"(100));
    int4 lanes = {1, 2, 3, count};
    __asm__("pshufd $27, %0, %0; paddd %1, %0" : "+x"(lanes) : "xm"((int4){10, 20, 30, 40}));
    printf("%lx %lx %ld %d %d\n", low, upper, sum, lanes[0], lanes[3]);

    int left = 5, total = 0;
    __asm__("1: add %1, %0; dec %1; jz 2f; jmp 1b; .p2align 4; 2:" : "+r"(total), "+r"(left) : : "cc", "rbx", "r12");
    // A macro is beyond phinery's own assembler.
    __asm__(".rept 3\n inc %0\n.endr\n jmp 1f\n ud2\n1:" : "+r"(total));
    printf("%d %d %d %ld\n", total, jumps(count), jumps(-count), tripled(cell));
}
