#include <string.h>
#include "marks.h"

static int state = 1;
void advance(int c) { state = c ? 2 : 3; }
void known_by_stores(void) { GONE_IF(state > 3); STAYS_IF(state == 3); }

static const char *label = "none";
void relabel(void) { label = "some"; }
void never_null(void) { GONE_IF(!label); }

static struct { int size, used; char name[8]; double scale; } pool = {64, 0, "pool", 1.5};
void use(int n, char *name) { pool.used += n; memcpy(pool.name, name, 8); }
void fields(void) { GONE_IF(pool.size != 64 || pool.scale != 1.5); STAYS_IF(pool.name[2] == 'x'); }
static struct { int read, unread; } log_;
int write_both(int x) { log_.unread = GONE_VALUE; return log_.read += x; }

static int cells[4];
void set_cell(int i) { cells[i] = 1; }
void any_index(void) { STAYS_IF(cells[2]); }

static union { int whole; char part[4]; } word;
void set_part(void) { word.part[1] = 1; }
void overlapped(void) { STAYS_IF(word.whole > 1); }

static struct { int a, b; } lent;
void lend(void) { keep(&lent.a); }
void through_a_field(void) { STAYS_IF(lent.b); }

static int squares[300], base;
__attribute__((constructor(200))) static void second(void) { for (int i = 0; i < 300; i++) squares[i] = base + i * i; }
__attribute__((constructor(101))) static void first(void) { base = 1; }
void built(void) { GONE_IF(squares[12] != 145); }
static int late;
__attribute__((constructor(300))) static void unknown(void) { tick(); }
__attribute__((constructor(400))) static void after_unknown(void) { late = 1; }
void may_run_before_it(void) { STAYS_IF(late != 1); }
