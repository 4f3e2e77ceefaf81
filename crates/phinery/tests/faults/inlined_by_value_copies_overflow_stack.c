// Without lifetime markers each inlined by-value argument keeps a slot of its own, and the recursion overflows the stack.
struct page { long c[64]; } first;
__attribute__((noinline)) static int touch(long *p, int k) { return p[k]++; }
static int probe(struct page p, int k) { return touch(p.c, k); }
static int step(int k) { return probe(first, k); }
#define P t += step(k); t ^= t >> 1;
__attribute__((noinline)) int descend(int depth, int k) { if (!depth) return 0; int t = descend(depth - 1, k); P P P P P P P P return t; }
int main(void) { volatile int depth = 5000, k = 3; return descend(depth, k); }
