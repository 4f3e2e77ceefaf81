// A copy gives a float's bytes to an int on one path, but the load takes what was found for the other, which skips floats.
#include <string.h>
__attribute__((weak)) int chosen(int *kept, float *real, int *spare, int is_real, int is_copied) {
  *kept = 1;
  if (is_real) *real = 2.0f;
  int *read = kept;
  if (is_copied) {
    memcpy(spare, kept, sizeof *spare);
    read = spare;
  }
  return *read;
}
__attribute__((weak)) int chosen_otherwise(int *kept, float *real, int is_real, int is_moved) {
  *kept = 1;
  if (is_real) *real = 2.0f;
  if (is_moved) memmove(kept, kept, sizeof *kept);
  return *kept;
}
void *malloc(size_t);
int main(void) {
  void *volatile block = malloc(sizeof(int));
  int spare;
  return chosen(block, block, &spare, 1, 1) != 0x40000000 || chosen_otherwise(block, block, 1, 1) != 0x40000000;
}
