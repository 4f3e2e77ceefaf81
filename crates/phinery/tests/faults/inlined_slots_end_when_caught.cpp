// The copy of a by-value argument must also end where the inlined call is caught, or the copies add up in the frame.
struct page { long c[64]; } first;
__attribute__((noinline)) static void touch(long *p, int k) { if (p[k]++) throw 1; }
static void probe(page p, int k) { touch(p.c, k); }
static void step(int k) { probe(first, k); }
#define TRY try { step(k); } catch (int) { t++; }
__attribute__((noinline)) int descend(int depth, int k) {
  if (!depth) return 0;
  int t = descend(depth - 1, k);
  TRY TRY TRY TRY TRY TRY TRY TRY
  return t;
}
int main() { volatile int depth = 5000, k = 3; return descend(depth, k); }
