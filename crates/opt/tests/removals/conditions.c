#include "marks.h"

void opposite(double x, double y) { if (x <= y) { tick(); GONE_IF(y < x); STAYS_IF(x == y); } }
void unordered(double x, double y) { if (!(x < y)) { tick(); STAYS_IF(!(x >= y)); } }
void narrowed(float x, float y) { if (x <= y && x != y) { tick(); GONE_IF(!(x < y)); } }
void constants(double x) { if (x < 1) { tick(); GONE_IF(x > 2); STAYS_IF(x > 0.5); } }
void constants_or_nan(double x) { if (!(x >= 1)) { tick(); STAYS_IF(!(x < 2)); } }
void at_once(double x, double y) { GONE_IF((x < y) & (x >= y)); }

static int order(long a, long b) { return (a > b) - (a < b); }
static int order_by_choices(unsigned a, unsigned b) { return a < b ? -1 : a > b ? 1 : 0; }
void three_ways(long a, long b) { GONE_IF((order(a, b) >= 0) != (a >= b)); GONE_IF((order_by_choices(a, b) == 0) != ((int)a == (int)b)); }
void other_sign(int a, int b) { STAYS_IF((order_by_choices(a, b) < 0) != (a < b)); }

void niche(unsigned a, unsigned b) { _Bool same = a ? (b ? a == b : 0) : !b; GONE_IF(same != (a == b)); }
void not_a_niche(unsigned a, unsigned b) { _Bool same = a ? (b ? a == b : 1) : !b; STAYS_IF(same != (a == b)); }

void checked(unsigned long a, unsigned long n) {
    unsigned long sum;
    if (!__builtin_add_overflow(a, 4ul, &sum) && sum <= n) { GONE_IF(n < 4); STAYS_IF(n == 4); }
}
void unchecked(unsigned long a, unsigned long n) { if (a + 4 <= n) STAYS_IF(n < 4); }

static int tens(int x) { switch (x) { case 10: return 1; case 20: return 2; case 30: return 3; case 40: return 4; default: return -1; } }
static int sure(unsigned x) { switch (x) { case 0: return 5; case 12: return 6; case 24: return 7; case 36: return 8; default: __builtin_unreachable(); } }
void spaced(unsigned k) { GONE_IF(sure((k & 3) * 12) != (k & 3) + 5); }
void between_cases(int x) { if (x > 10 && x < 40) STAYS_IF(tens(x) < 0); }

void mixed(int c) { if (c == 9 || (c >= 3 && c <= 5) || c == 7) { tick(); GONE_IF(c > 9); STAYS_IF(c == 4); } }
