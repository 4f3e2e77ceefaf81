// A handler sees memory when a volatile access or a volatile copy faults, and when a signal ends an endless loop.
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>

struct block { int words[16]; };
static sigjmp_buf back;
int stage;

static void leave(int signal) { siglongjmp(back, 1); }

__attribute__((noinline)) void by_load(volatile long *device) {
  stage = 1;
  (void)*device;
  stage = -1;
}

__attribute__((noinline)) void by_copy(volatile struct block *restrict device, struct block *restrict from) {
  stage = 2;
  *device = *from;
  stage = -1;
}

__attribute__((noinline)) void by_waiting(int waits) {
  stage = 3;
  if (waits)
    for (;;) {}
  stage = -1;
}

__attribute__((noinline)) void in_loop(int *restrict done, volatile struct block *restrict *devices, int count) {
  struct block zeros = {0};
  for (int i = 0; i < count; i++) {
    ++*done;
    *devices[i] = zeros;
  }
}

int main(int argc, char **argv) {
  static struct block block;
  void *volatile nowhere = (void *)16;
  signal(SIGSEGV, leave);
  signal(SIGALRM, leave);
  if (!sigsetjmp(back, 1)) by_load(nowhere);
  if (stage != 1) return 1;
  if (!sigsetjmp(back, 1)) by_copy(nowhere, &block);
  if (stage != 2) return 2;
  if (!sigsetjmp(back, 1)) {
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 20000}, 0);
    signal(SIGVTALRM, leave);
    by_waiting(argc);
  }
  if (stage != 3) return 3;
  volatile struct block *devices[] = {&block, &block, nowhere};
  if (!sigsetjmp(back, 1)) in_loop(&stage, devices, argc + 2);
  return stage != 6 ? 4 : 0;
}
