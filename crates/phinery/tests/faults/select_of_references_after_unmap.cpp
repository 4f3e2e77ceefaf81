// Of two references one is unmapped, so a choice between them must not load both, and a loop must not keep one in a register.
#include <sys/mman.h>

[[gnu::noinline]] int either(int &gone, int &kept, bool takes_gone) {
  munmap(&gone, 4096);
  return *(takes_gone ? &gone : &kept);
}

[[gnu::noinline]] void count(int &gone, int rounds, int wanted) {
  munmap(&gone, 4096);
  for (int i = 0; i < rounds; i++)
    if (i * i == wanted) gone += i;
}

static int &page() { return *(int *)mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

int main() {
  volatile int no = 0, rounds = 4, never = -1;
  int kept = 0;
  count(page(), rounds, never);
  return either(page(), kept, no);
}
