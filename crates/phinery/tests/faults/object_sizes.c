// Each question about an object's size must get the answer that a checker needs, also through a wrapper.
#include <stdlib.h>
#define FORCED static inline __attribute__((always_inline))
FORCED size_t most(void *p) { return __builtin_object_size(p, 0); }
FORCED size_t least(void *p) { return __builtin_object_size(p, 2); }
FORCED size_t now(void *p) { return __builtin_dynamic_object_size(p, 0); }
#define EXPECT(question, answer) if ((question) != (size_t)(answer)) return __LINE__
char global[40];
_Thread_local char local[12];
__attribute__((weak)) char replaceable[8];
char *volatile unknown;
struct row { int key; short cells[6]; };
__attribute__((noinline, alloc_size(1, 2))) void *take(int count, int size) { return malloc((size_t)count * size); }

int main(int one, char **words) {
  char small[10], large[30], varying[one + 4];
  struct row rows[3];
  EXPECT(most(small + 3), 7);
  EXPECT(most(global + 39), 1);
  EXPECT(most(local), 12);
  EXPECT(most(replaceable), -1);
  EXPECT(most(unknown), -1);
  EXPECT(least(unknown), 0);
  EXPECT(most(unknown = malloc(100)), 100);
  EXPECT(most(unknown = calloc(3, 7)), 21);
  EXPECT(most(one ? small : large), 30);
  EXPECT(least(one ? small : large), 10);
  EXPECT(most((one ? small + 8 : large + 20) - 5), 15);
  EXPECT(now(one ? small : large), 10);
  EXPECT(now(varying + 1), 4);
  EXPECT(now(large + 6 * one), 24);
  EXPECT(now(&rows[one].cells[2 * one]), 24);
  EXPECT(now(unknown = take(one + 2, 5)), 15);
  EXPECT(now(unknown), -1);
  char *cursor = large;
  for (int i = 0; i < 7 * one; i++) EXPECT(now(cursor++), 30 - i);
  return 0;
}
