/* A stack machine, a sort, and the corners of C that an optimizer must leave alone. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct point { short x; unsigned flag : 3, wide : 20; double weight; };
union bits { float real; unsigned whole; unsigned char bytes[4]; };

static jmp_buf escape;
static atomic_int calls;

static long execute(const unsigned char *code) {
  static void *const handlers[] = {&&push, &&add, &&multiply, &&again, &&stop};
  long stack[8], *top = stack;
  int repeats = 5;
#define NEXT goto *handlers[*code++]
  NEXT;
push: *top++ = *code++; NEXT;
add: top--, top[-1] += *top; NEXT;
multiply: top--, top[-1] *= *top; NEXT;
again: code += repeats-- ? -*code : 1; NEXT;
stop: return top[-1];
}

static int by_weight(const void *a, const void *b) {
  struct point p = *(const struct point *)a, q;
  memcpy(&q, b, sizeof q);
  atomic_fetch_add(&calls, 1);
  return (p.weight > q.weight) - (p.weight < q.weight);
}

static struct point mirrored(struct point p) { p.x = -p.x, p.flag ^= 5; return p; }

static double mean(int count, ...) {
  va_list list;
  va_start(list, count);
  double sum = 0;
  for (int i = 0; i < count; i++) sum += va_arg(list, double);
  va_end(list);
  return sum / count;
}

static void descend(int depth) { if (depth == 4) longjmp(escape, depth); descend(depth + 1); }

static const char *kind(int c) {
  switch (c % 7) { case 0: return "none"; case 1: case 2: return "few"; case 5: return "five"; default: return "some"; }
}

int main(int argc, char **argv) {
  printf("%ld\n", execute((const unsigned char[]){0, 1, 0, 3, 2, 0, 2, 1, 3, 7, 4}));
  int count = 9 + argc;
  struct point points[count];
  memset(points, 0, sizeof points);
  for (int i = 0; i < count; i++) points[i] = mirrored((struct point){i, i, i * 99991, (i * 7 % count) / 3.0});
  qsort(points, count, sizeof *points, by_weight);
  for (int i = 0; i < count; i++) printf("%d %d %d %s\n", points[i].x, points[i].flag, points[i].wide, kind(i));
  union bits bits = {.real = mean(3, 1.0, 2.5, points[3].weight)};
  bits.bytes[0] ^= 1;
  printf("%x %d\n", bits.whole, calls > 0);
  volatile int tries = 0;
  int depth = setjmp(escape);
  if (++tries < 3) descend(0);
  printf("%d %d\n", depth, tries);
}
