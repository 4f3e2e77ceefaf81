// If a body that is only lent for inlining is kept to the end, what it alone uses is emitted and must link.
int private_to_the_library(void);
static __attribute__((noinline)) int helper(void) { return private_to_the_library(); }
extern inline __attribute__((gnu_inline)) int getpid(void) { return helper(); }
int main(void) { int (*volatile f)(void) = getpid; return f() <= 0; }
