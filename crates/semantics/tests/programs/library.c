// Prints the results of the C library's functions.
#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int by_value(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
static void farewell(void) { puts("farewell"); }

static void report(const char *format, ...) {
  char line[40];
  va_list list;
  va_start(list, format);
  int length = vsnprintf(line, sizeof line, format, list);
  va_end(list);
  fprintf(stdout, "%d %s\n", length, line);
}

int main(void) {
  atexit(farewell);
  volatile double reals[] = {0, -0.0, 1, 0.5, 2.5, 1e-5, 123456789.125, 1e100, 4.9e-324, INFINITY};
  for (int i = 0; i < 10; i++) {
    double x = reals[i];
    printf("%f %.0f %e %g %#g %a %.2A|%12.3G|%-+9.1f|%010.2e\n", x, x, x, x, x, x, x, x, x, x);
    printf("%g %g %g %.9g %Lg\n", sqrt(x), floor(x), ldexp(x, 3), exp(fmin(x, 3)), (long double)x);
  }
  printf("%5d|%-5d|%05d|%+d|% d|%.3d|%.0d|%hhd|%hu|%llx|%#o|%#X|%*d|%c|%%\n", 1, 2, -3, 4, 5, 6, 0, 300, 70000, -1LL, 8, 255, -4, 9, 'x');
  report("%s|%8s|%-8s|%.2s|%ld|%g|%p", "a", "bb", "ccc", "dddd", 1L << 40, 1.5, (void *)0);

  char *volatile text = strdup("  -0x1f, and more");
  char *end, copy[32];
  long number = strtol(text, &end, 0);
  printf("%ld %s %zu %g\n", number, end, strlen(text), strtod(strcpy(copy, "1.5e3x"), NULL));
  printf("%s|%s|%s|%zu|%zu\n", strchr(text, 'a'), strrchr(text, ' '), strstr(text, "mo"), strspn(text, " -"), strcspn(text, "x"));
  strncat(strncpy(copy, text + 9, sizeof copy), "!?", 1);
  memmove(copy + 1, copy, 3);
  printf("%s %d %d %d\n", copy, strcmp(copy, text) > 0, memcmp(copy, "aand", 4), strncmp(text, "  x", 2));
  for (char *c = text; *c; c++) putchar(isalpha(*c) ? 'A' : isspace(*c) ? '_' : ispunct(*c) ? '.' : *c);
  for (int c = EOF; c < 256; c++) printf(" %d/%d", toupper(c), tolower(c));
  for (int c = EOF; c < 256; c++) putchar((isblank)(c) ? '_' : '.');
  free(text);

  int *numbers = calloc(3, sizeof(int));
  numbers = realloc(numbers, 11 * sizeof(int));
  for (int i = 3; i < 11; i++) numbers[i] = i * 7 % 11;
  qsort(numbers, 11, sizeof(int), by_value);
  for (int i = 0; i < 11; i++) printf(" %d", numbers[i]);
  exit(0);
}
