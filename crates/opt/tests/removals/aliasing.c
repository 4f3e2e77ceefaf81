#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include "marks.h"

static inline void set_both(int *restrict a, int *restrict b) { *a = 1; *b = 2; }
static inline int set_and_read(int *restrict a, int *restrict b, int i, int j) { a[i] = 1; b[0] = 2; return a[j]; }
void known_only_to_the_caller(int *a, int *b, int i) { GONE_IF(set_and_read(a, b, i, i) != 1); }
void after_the_call(int *a, int *b, int *c) { set_both(a, b); *c = 3; STAYS_IF(*a != 1); }

static inline int read_and_set(int *restrict a, int *restrict b) { int old = *a; *b = 2; return old; }
void two_calls_have_two_scopes(int *a, int *b, int *c, int *d) {
    int first = read_and_set(a, b);
    read_and_set(c, d);
    STAYS_IF(read_and_set(a, b) != first);
}
void two_rounds_have_two_scopes(int *a, int **others, int n) {
    int first = *a;
    for (int i = 0; i < n; i++) STAYS_IF(read_and_set(i ? a : others[1], others[i]) != first);
}

static int once(int *restrict a, int *restrict b) { *a = 9; *b = 2; return *a; }
void in_a_loop(int **p, int n) { for (int i = 0; i < n; i++) GONE_IF(once(p[i], p[i + 1]) != 9); }

static int across(int *restrict p) { *p = 4; tick(); return *p; }
void across_a_call(int *p) { GONE_IF(across(p) != 4); }
static int given(int *restrict p) { *p = 4; keep(p); tick(); return *p; }
void given_away(int *p) { STAYS_IF(given(p) != 4); }

static void scale(int *restrict out, const int *restrict by, int n) {
    int first = *by;
    for (int i = 0; i < n; i++) { out[i] = i; GONE_IF(*by != first); }
}
void a_loop_inside(int *out, int *by, int n) { scale(out, by, n); }

static int copied(int *restrict a, int *restrict b) {
    *a = 5;
    for (int i = 0; i < 4; i++) b[i] = a[i + 1];
    return a[0];
}
void unrolled(int *a, int *b) { GONE_IF(copied(a, b) != 5); }

void escapes_on_another_path(int x, int c) {
    int slot = x;
    if (c) { keep(&slot); return; }
    tick();
    GONE_IF(slot != x);
}
void store_before_escape(int x, int **p) { int slot = x; **p = 1; GONE_IF(slot != x); keep(&slot); }
void field_before_escape(int x) { struct { int a, b; } s = {x, 1}; tick(); tick(); GONE_IF(s.b != 1); keep(&s.a); }
void heap_before_escape(int x) { int *p = malloc(4); *p = x; tick(); GONE_IF(*p != x); keep(p); }
void escaped_before(int x) { int slot; keep(&slot); slot = x; tick(); STAYS_IF(slot != x); }
void escaped_last_round(int n) {
    int slot;
    for (int i = 0; i < n; i++) { slot = i; tick(); STAYS_IF(slot != i); keep(&slot); }
}
void escaped_by_choice(int c) { int a, b; keep(c ? &a : &b); a = 1; tick(); STAYS_IF(a != 1); }

static int hidden, shown, table[8];
int peek(int i) { return hidden + table[i]; }
int *show_address(void) { return &shown; }
void loaded_pointer(int **p) { hidden = 1; **p = 2; GONE_IF(hidden != 1); }
void element(int *p, int i) { table[i] = 1; *p = 2; GONE_IF(table[i] != 1); }
APART static void poke(int *p) { *p = 7; }
void through_a_callee(int *p) { hidden = 3; poke(p); GONE_IF(hidden != 3); }
void addressed(int *p) { shown = 1; *p = 2; STAYS_IF(shown != 1); }
void called_back(void) { hidden = 1; tick(); STAYS_IF(hidden != 1); }

double root(float *f, short *s, double x) { *f = 1; *s = 1; double r = log(x); GONE_IF(*f != 1 || *s != 1); return r; }
double root_and_int(int *p, double x) { *p = 0; double r = log(x); STAYS_IF(*p != 0); return r; }
double errno_itself(double x) { errno = 0; double r = log(x); STAYS_IF(errno != 0); return r; }
