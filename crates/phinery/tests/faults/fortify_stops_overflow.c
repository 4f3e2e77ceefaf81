// _FORTIFY_SOURCE=3 must stop a copy that overflows memory from the heap, and let one that fits pass.
// flags: -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static volatile int has_copied;
char *volatile kept;
static void stopped(int number) { _exit(!has_copied); }
int main(int one, char **words) {
  signal(SIGABRT, stopped);
  close(2);
  char *room = kept = malloc(7 + one);
  memcpy(room, "0123456789", 8);
  has_copied = 1;
  memcpy(room + one, "0123456789", 8);
  return 1;
}
