#define _FORTIFY_SOURCE 2
#define _GNU_SOURCE
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include "marks.h"

// The front end cannot fold a call on what comes through these.
static const char *text(const char *s) { return s; }
static double real(double x) { return x; }

void lengths(int c) { GONE_IF(strnlen(text("abcdef"), 4) != 4 || strlen(c ? "ab" : "cde") > 3 || strlen(text(""))); }
void orders(char *s) {
    GONE_IF(strncmp(text("abc"), "abd", 2) || strncmp(text("ab"), "abd", 9) >= 0 || strcmp(text("\xff"), "a") <= 0);
    GONE_IF(!strcmp(s, "") != !*s);
    STAYS_IF(strncmp(s, "ab", 2));
}
void searches(void) {
    const char *s = text("a/b/c");
    GONE_IF(strchr(s, '/') != s + 1 || strrchr(s, '/') != s + 3 || strchr(s, 0) != s + 5 || strchr(s, 'x'));
    GONE_IF(strstr(s, "b/") != s + 2 || strpbrk(s, "cb") != s + 2 || memchr(s, 'c', 4) || memrchr(s, '/', 5) != s + 3);
    GONE_IF(strspn(s, "/a") != 2 || strcspn(s, "c") != 4);
}
char changing[] = "abc";
void not_constant(void) { STAYS_IF(strlen(changing) != 3); }
void numbers(void) { GONE_IF(atoi(text("-42")) != -42 || strtoul(text("17"), 0, 10) != 17); }
void too_large(void) { STAYS_IF(strtol(text("99999999999999999999"), 0, 10) < 0); }

void copies(void) {
    char buffer[32];
    strcpy(buffer, "hello, world");
    GONE_IF(buffer[7] != 'w');
    GONE_IF(stpcpy(buffer, "abc") != buffer + 3);
    strncpy(buffer, "xy", 20);
    GONE_IF(buffer[19] || buffer[1] != 'y');
    GONE_IF(mempcpy(buffer, "12345", 5) != buffer + 5);
    keep(buffer);
}
void overflows(void) { char small[4]; strcpy(small, text("too long")); STAYS_IF(small[0] != 't'); }

void maths(void) {
    GONE_IF(exp(real(1)) != M_E || log(real(1)) != 0 || pow(real(2), 10) != 1024 || cos(real(0)) != 1);
    GONE_IF(sqrtf(real(2.25)) != 1.5f || fmod(real(7), 4) != 3 || atan2(real(1), 1) != M_PI_4 || log2f(real(8)) != 3);
    GONE_IF(floor(real(2.5)) != 2 || fmax(real(1), 2) != 2 || ldexp(real(3), 2) != 12 || hypot(real(3), 4) != 5);
    GONE_IF(round(real(2.5)) != 3 || rint(real(2.5)) != 2 || cbrt(real(8)) != 2);
}
void sets_errno(void) { STAYS_IF(isnan(sqrt(real(-1)))); }
