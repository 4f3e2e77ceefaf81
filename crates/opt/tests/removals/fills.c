#include "marks.h"

struct pair { int a, b; };
struct both { int low[1000], high[1000]; };

void by_pointer_down(int *p) { for (int *q = p + 3000; q != p;) *--q = 0; GONE_IF(p[17]); }
void unsigned_down(long *p) { for (unsigned long i = 2000; i-- > 0;) p[i] = -1; GONE_IF(p[1999] != -1); }
void stops_short(char *p) { for (int i = 4095; i > 0; i--) p[i] = 9; STAYS_IF(p[0] != 9); }
void two_fields(struct pair *p) { for (int i = 0; i < 2000; i++) { p[i].b = 0; p[i].a = 0; } GONE_IF(p[70].b); }
void one_field(struct pair *p) { for (int i = 0; i < 2000; i++) p[i].a = 0; STAYS_IF(p[70].b); }
void two_bytes(struct pair *p) { for (int i = 0; i < 2000; i++) { p[i].a = 0; p[i].b = -1; } STAYS_IF(p[70].b); }
void nested(int p[100][200]) {
    for (int i = 0; i < 100; i++) for (int j = 0; j < 200; j++) p[i][j] = 0;
    GONE_IF(p[50][60]);
}
void nested_three_deep(char p[90][80][70]) {
    for (int i = 0; i < 90; i++) for (int j = 0; j < 80; j++) for (int k = 0; k < 70; k++) p[i][j][k] = 3;
    GONE_IF(p[50][60][7] != 3);
}
void short_rows(int p[100][200]) {
    for (int i = 0; i < 100; i++) for (int j = 0; j < 199; j++) p[i][j] = 0;
    STAYS_IF(p[50][199]);
}
void two_arrays(struct both *s) {
    for (int i = 0; i < 1000; i++) { s->low[i] = 0; s->high[i] = -1; }
    GONE_IF(s->low[9] || s->high[9] != -1);
}
void may_overlap(int *p, int *q) { for (int i = 0; i < 4096; i++) { p[i] = 0; q[i] = i; } STAYS_IF(p[100]); }
int beside_a_sum(char *restrict p, int *restrict q, char c) {
    int sum = 0;
    for (int i = 0; i < 4096; i++) { p[i] = c; sum += q[i]; }
    GONE_IF(p[5] != c);
    return sum;
}
void copy_up(int *restrict p, int *restrict q) { q[8] = 3; for (int i = 0; i < 4096; i++) p[i] = q[i]; GONE_IF(p[8] != 3); }
void copy_down(int *restrict p, int *restrict q) { q[8] = 3; for (int i = 4095; i >= 0; i--) p[i] = q[i]; GONE_IF(p[8] != 3); }
void copy_fields(struct pair *restrict p, struct pair *restrict q) {
    q[8].b = 3;
    for (int i = 0; i < 4096; i++) { p[i].a = q[i].a; p[i].b = q[i].b; }
    GONE_IF(p[8].b != 3);
}
void copy_structs(struct pair *restrict p, struct pair *restrict q) {
    q[8].b = 3;
    for (int i = 0; i < 4096; i++) p[i] = q[i];
    GONE_IF(p[8].b != 3);
}
void copy_crossed(struct pair *restrict p, struct pair *restrict q) {
    q[8].b = 3;
    for (int i = 0; i < 4096; i++) { p[i].a = q[i].b; p[i].b = q[i].a; }
    STAYS_IF(p[8].b != 3);
}
void source_changes(int *restrict p, int *restrict q) {
    q[8] = 3;
    for (int i = 0; i < 4096; i++) { p[i] = q[i]; q[i + 1] = i; }
    STAYS_IF(p[8] != 3);
}
