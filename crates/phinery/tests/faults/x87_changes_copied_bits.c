// On 32-bit x86 a value that passes through a `double` has its signalling NaN quieted, so bits of another type must not.
// flags: -m32 -ffreestanding -nostdlib -static
union value { double real; unsigned long long bits; };
volatile union value input = {.bits = 0x7ff0000000000001};
volatile int one = 1;
double sink;

__attribute__((weak)) void seen(void) {}

__attribute__((noinline)) unsigned long long read_twice(union value *value, double *restrict out) {
  *out = value->real + 1;
  return value->bits;
}

__attribute__((noinline)) void copy_through(union value *to, const union value *from, int is_real) {
  union value local = *from;
  seen();
  if (!is_real) sink = local.real * 2;
  seen();
  *to = local;
}

void _start(void) {
  union value value = {.bits = input.bits}, copy;
  copy_through(&copy, &value, one);
  int bad = read_twice(&value, &sink) != input.bits || copy.bits != input.bits;
  __asm__ volatile("int $0x80" : : "a"(1), "b"(bad));
}
