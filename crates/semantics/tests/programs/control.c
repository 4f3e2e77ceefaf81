// Calls, jumps and memory in their less usual shapes.
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

struct big { long a, b, c; };
struct bits { unsigned low : 3; int high : 9; };
typedef int quad __attribute__((vector_size(16)));

static jmp_buf escape;
static int started;
__attribute__((constructor)) static void start(void) { started = 7; }

__attribute__((noinline)) static long consume(struct big value) { return value.a++ + value.c; }
__attribute__((noinline)) static void descend(int depth) { depth ? descend(depth - 1) : longjmp(escape, 3); }

__attribute__((noinline)) static double mixed(int count, ...) {
  va_list list, copy;
  va_start(list, count);
  va_copy(copy, list);
  double sum = va_arg(copy, int);
  while (count--) {
    sum += va_arg(list, int);
    sum += va_arg(list, double);
    sum += va_arg(list, struct big).b;
    sum += va_arg(list, long double);
  }
  va_end(copy);
  va_end(list);
  return sum;
}

static int threaded(const char *code) {
  static void *const handlers[] = {&&add, &&twice, &&stop};
  int total = 0;
  goto *handlers[*code++];
add: total += 1; goto *handlers[*code++];
twice: total *= 2; goto *handlers[*code++];
stop: return total;
}

int main(int argc, char **argv) {
  struct big big = {1, 2, 3};
  long (*volatile function)(struct big) = consume;
  printf("%d %ld %ld\n", started, function(big), big.a);
  printf("%g\n", mixed(2, 1, 2.5, big, 0.25L, 4, 5.5, big, 0.125L));
  printf("%d\n", threaded("\0\0\1\0\1\2"));
  if (!setjmp(escape)) descend(5); else puts("escaped");

  for (int size = argc; size < 4; size++) {
    int squares[size];
    for (int i = 0; i < size; i++) squares[i] = i * i;
    switch (squares[size - 1]) { case 0: puts("zero"); case 4: puts("even"); break; default: puts("odd"); }
  }
  struct bits bits;
  bits.low = argc + 12;
  bits.high = -argc;
  quad q = {argc, 2, 3, 4};
  q = __builtin_shufflevector(q * q, q > 2, 3, 0, 7, 4);
  printf("%d %d %d %d %d\n", bits.low, bits.high, q[0], q[2], argv[argc] == NULL);

  atomic_int counter = 5;
  int expected = 7, before = atomic_fetch_add(&counter, 2), swapped = atomic_compare_exchange_strong(&counter, &expected, 1);
  printf("%d %d %d\n", before, swapped, counter);
}
