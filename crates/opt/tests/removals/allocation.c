#include <stdlib.h>
#include <string.h>
#include "marks.h"

void zero_at_any_index(int i) { long *p = calloc(64, 8); if (p) GONE_IF(p[i]); free(p); }
void zero_across_a_call(void) { void **p = calloc(4, 8); if (!p) return; tick(); GONE_IF(p[1]); keep(p); }
void zero_until_written(int i) { int *p = calloc(8, 4); if (!p) return; p[i] = 1; STAYS_IF(p[3]); free(p); }
void zero_until_given_away(void) { int *p = calloc(8, 4); if (!p) return; keep(p); STAYS_IF(p[3]); }

void aligned(int x) { int *p = aligned_alloc(64, 64); GONE_IF(!p); *p = x; free(p); }
void badly_aligned(void) { void *p = aligned_alloc(24, 48); STAYS_IF(!p); free(p); }
void duplicated(char *s, char *t) { char *p = strdup(s); *t = 1; *p = 2; GONE_IF(*t != 1); keep(p); }
void grown(int *p, int *q) { p = realloc(p, 64); *q = 1; *p = 2; GONE_IF(*q != 1); keep(p); }

void filled_before_free(char *p, long n) { memset(p, GONE_VALUE, n); free(p); }
void freed_on_both_paths(int *p, int c) { *p = GONE_VALUE; if (c) { free(p); tick(); } else free(p); }
void freed_on_one_path(int *p, int c) { *p = STAYS_VALUE; if (c) free(p); }
void another_is_freed(int *p, int *q) { *p = STAYS_VALUE; free(q); }
void seen_before_free(int *p) { *p = STAYS_VALUE; tick(); free(p); }
int leaked(int i) { int *p = calloc(8, 4); p[i] = 1; int r = p[2]; p[1] = GONE_VALUE; return r; }
int *returned(void) { int *p = malloc(4); *p = STAYS_VALUE; return p; }

void varying_byte(int *p, unsigned char c) { memset(p, c, 64); GONE_IF(p[3] != (int)(c * 0x01010101u)); }
void from_a_literal(char *p) { memcpy(p, "0123456789abcdefghij", 20); GONE_IF(p[11] != 'b'); }
void past_the_fill(char *p) { memset(p, 1, 16); STAYS_IF(p[16] != 1); }

void pieces_in_any_order(int *p) { memset(p, GONE_VALUE, 12); p[2] = 1; p[0] = 2; p[1] = 3; }
void two_halves(char *p, char *restrict q) { memset(p, GONE_VALUE, 64); memcpy(p, q, 32); memset(p + 32, 0, 32); }
void a_hole(int *p) { memset(p, STAYS_VALUE, 12); p[0] = 1; p[2] = 3; }
void read_between(int *p, int *q) { memset(p, STAYS_VALUE, 8); p[0] = 1; p[1] = *q; }
