/* Loops, memory and calls, with no library. It returns 0 if its answers are right. */
static char composite[200000];
static int primes(int limit) {
  int count = 0;
  for (int n = 2; n < limit; n++)
    if (!composite[n]) {
      count++;
      for (int multiple = 2 * n; multiple < limit; multiple += n) composite[multiple] = 1;
    }
  return count;
}
static int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
int main(void) { return primes(200000) != 17984 || fibonacci(26) != 121393; }
