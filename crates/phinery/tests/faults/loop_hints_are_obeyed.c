// A loop hint is lost on the way through inlining, rotation or cleaning. Each copy of an `asm` adds a byte to its section.
#define MARK(section) __asm__ volatile(".pushsection " #section ",\"a\"\n.byte 0\n.popsection")
#define COPIES(section) ({ extern const char __start_##section[], __stop_##section[]; (unsigned long)__stop_##section - (unsigned long)__start_##section; })
#define ADD(sum, constant) __asm__("addl %1, %0" : "+r"(sum) : "i"(constant))

volatile int zero, seen;

static inline __attribute__((always_inline)) void inlined(int count) {
#pragma nounroll
  for (int i = 0; i < count; i++) {
    MARK(kept);
    if (zero) continue;
    seen = i;
  }
}

__attribute__((noinline)) int triangle(void) {
  int sum = 0;
#pragma unroll
  for (int i = 0; i < 12; i++)
#pragma unroll
    for (int j = 0; j <= i; j++) ADD(sum, i * j);
  return sum;
}

__attribute__((noinline)) int around_a_loop(int count) {
  int sum = 0;
#pragma clang loop unroll(full)
  for (int i = 0; i < 70; i++) {
    for (int j = 0; j < count; j++) seen = j;
    if (zero) continue;
    if (zero) break;
    ADD(sum, i);
  }
  return sum;
}

__attribute__((noinline)) int by_count(void) {
  int sum = 0;
#pragma unroll 3
  for (int i = 0; i < 300; i++) {
    MARK(thrice);
    sum += i ^ zero;
  }
  return sum;
}

__attribute__((noinline)) int by_count_with_a_rest(unsigned char count) {
  int sum = 0;
  unsigned char i = 0;
#pragma unroll 5
  do sum += i ^ zero;
  while (++i != count);
  return sum;
}

__attribute__((noinline)) int by_count_with_tests(const char *text) {
  int length = 0;
#pragma unroll 4
  while (*text++ != '.') {
    MARK(fourfold);
    if (*text == '!') break;
    length++;
  }
  return length;
}

int main(void) {
  inlined(4);
  if (COPIES(kept) != 1) return 1;
  if (triangle() != 2431) return 2;
  if (around_a_loop(zero + 2) != 2415) return 3;
  if (by_count() != 44850 || COPIES(thrice) != 3) return 4;
  for (int count = zero + 1; count <= 256; count++)
    if (by_count_with_a_rest(count) != count * (count - 1) / 2) return 5;
  return by_count_with_tests("abcdefg." + zero) != 7 || COPIES(fourfold) != 4 ? 6 : 0;
}
