#include <stdlib.h>
#include "marks.h"

APART static void inner(unsigned kind) { GONE_IF(kind > 20); STAYS_IF(kind > 9); show(kind); }
APART static void outer(unsigned kind) { inner(kind + 1); inner(2 * kind); }
void ranges(unsigned x) { outer(3); outer(x & 7); }

APART static void guarded(unsigned kind) { GONE_IF(kind >= 8); show(kind); }
void tested_first(unsigned x) { if (x < 8) guarded(x); }
APART static void unguarded(unsigned kind) { STAYS_IF(kind >= 8); show(kind); }
void tested_aside(unsigned x) { if (x < 8) tick(); else unguarded(x); }

APART static void around(int n, int trace) { GONE_IF(trace); show(n); if (n) { around(n - 1, trace); tick(); } }
void constant_around_a_cycle(int n) { around(n, 0); }
APART static void growing(unsigned n) { STAYS_IF(n > 1000); show(n); if (rand()) { growing(n + 1); tick(); } }
void range_around_a_cycle(void) { growing(0); }

APART static void exposed(int x) { STAYS_IF(x != 1); }
void address_taken(void) { exposed(1); keep(exposed); }

APART static int version(void) { tick(); return 3; }
APART static int twice(int x) { tick(); return 2 * x; }
APART static void wants_six(int x) { GONE_IF(x != 6); show(x); }
void result_into_argument(void) { wants_six(twice(version())); }

APART int digit(unsigned x) { tick(); return x % 10; }
APART int sign(int x) { if (x < 0) { tick(); return -1; } return x > 0; }
__attribute__((weak)) int replaceable(unsigned x) { return x % 10; }
void results(int x) { GONE_IF(digit(x) > 9); GONE_IF(sign(x) > 1); }
void weak_result(int x) { STAYS_IF(replaceable(x) > 9); }

APART static void takes(int *p) { GONE_IF(!p); keep(p); }
void passes_objects(void) { int a, b[2]; takes(&a); takes(b + 1); }
APART const char *name(int x) { tick(); return x ? "yes" : "no"; }
APART const char *maybe(int x) { tick(); return x ? "yes" : 0; }
void names(int x) { GONE_IF(!name(x)); }
void may_be_null(int x) { STAYS_IF(!maybe(x)); }

APART int *make(void) { int *p = malloc(4); if (!p) abort(); *p = 0; return p; }
APART int *make_or_not(int c) { return c ? malloc(4) : 0; }
APART int *make_and_keep(void) { int *p = malloc(4); keep(p); return p; }
void fresh(int *q) { int *p = make(); *q = 1; *p = 2; GONE_IF(*q != 1); free(p); }
void never_null(void) { int *p = make(); GONE_IF(!p); keep(p); }
void fresh_or_null(int c) { int *p = make_or_not(c); *p = 1; tick(); GONE_IF(*p != 1); free(p); }
void kept(void) { int *p = make_and_keep(); *p = 1; tick(); STAYS_IF(*p != 1); }

struct node { struct node *next; int value; };
int counter;
APART int odd(const struct node *);
APART int even(const struct node *n) { return n ? odd(n->next) ^ n->value : 1; }
APART int odd(const struct node *n) { return n ? even(n->next) * n->value + 1 : 0; }
APART int wrapper(const struct node *n) { return even(n) + 1; }
int only_reads(struct node *n) { counter = 1; int r = wrapper(n); GONE_IF(counter != 1); return r; }
APART int pong(int);
APART int ping(int n) { return n ? pong(n - 1) * 3 + 1 : 0; }
APART int pong(int n) { if (n == 5) counter++; return n ? ping(n - 1) * 5 + 1 : 0; }
int one_writes(int n) { counter = 1; int r = ping(n); STAYS_IF(counter != 1); return r; }
APART void walk(int *sum, int n) { if (n > 1) { walk(sum, n - 1); walk(sum, n - 2); } ++*sum; }
void keeps_no_pointer(int n) { int sum = 0; walk(&sum, n); int seen = sum; tick(); GONE_IF(sum != seen); }
APART void swap_and_write(int *a, int *b, int n) { if (n) swap_and_write(b, a, n - 1); ++*a; }
void second_is_written(int n) { int a = 0, b = 0; swap_and_write(&a, &b, n); STAYS_IF(b); }

static unsigned product(unsigned n) { return n ? n * product(n - 1) : 1; }
void accumulated(void) { GONE_IF(product(5) != 120); }

struct options { int is_verbose, level; };
static const struct options quiet = {0, 1}, loud = {1, 2};
#define TEN(x) x x x x x x x x x x
static int report(const struct options *o) { if (o->is_verbose) { TEN(TEN(tick();)) } return o->level; }
void constant_options(void) { GONE_IF(report(&quiet) != 1); }
int other_options(void) { return report(&loud); }
