// What older versions of clang write in forms that LLVM has since replaced.

extern int optional __attribute__((weak));
extern void fill(char *buffer, long size);
int square(int x) __attribute__((const));
unsigned long length(const char *__attribute__((noescape)) text) __attribute__((pure));

enum mood { calm = -1, loud = 1 };
struct wide { char tag; __int128 value; enum mood mood : 2; } table[2] = {{1, -3, calm}};

int has_optional(void) { return &optional != 0; }

long scaled_address(void) { return (long)&table[1] * 3; }

int sum(int count, ...) {
  __builtin_va_list list;
  __builtin_va_start(list, count);
  char buffer[24];
  fill(buffer, sizeof buffer);
  int total = square(__builtin_va_arg(list, int)) + length(buffer);
  __builtin_va_end(list);
  static void *const targets[] = {&&even, &&odd};
  goto *targets[count & 1];
odd:
  __atomic_fetch_add(&total, 1, __ATOMIC_ACQ_REL);
even:
  __asm__ volatile("" : "+r"(total));
  return total;
}
