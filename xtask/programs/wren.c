#include <stdio.h>
#include "wren.h"
static const char *script =
  "class Tree {\n"
  "  construct new(depth) { _kids = depth == 0 ? [] : [Tree.new(depth - 1), Tree.new(depth - 1)] }\n"
  "  size { _kids.reduce(1) {|sum, kid| sum + kid.size } }\n"
  "  static fib(n) { n < 2 ? n : fib(n - 1) + fib(n - 2) }\n"
  "}\n"
  "System.print([Tree.fib(28), Tree.new(15).size])\n"
  "var seed = 1\n"
  "var numbers = (1..30000).map { seed = seed * 48271 % 2147483647 }.toList.sort()\n"
  "var counts = {}\n"
  "for (n in numbers) counts[\"k%(n % 5003)\"] = (counts[\"k%(n % 5003)\"] || 0) + 1\n"
  "System.print([numbers[0], counts.count, counts[\"k77\"], numbers.take(2000).join(\" \").split(\"7\").count])\n"
  "var roots = Fiber.new { (1..200000).each {|n| Fiber.yield(n.sqrt) } }\n"
  "System.print([(1..200000).reduce(0) {|sum, n| sum + roots.call() }, Fiber.new { [][3] }.try()])\n";
static void print(WrenVM *vm, const char *text) { fputs(text, stdout); }
static void complain(WrenVM *vm, WrenErrorType kind, const char *module, int line, const char *text) { printf("%d: %s\n", line, text); }
int main(void) {
  WrenConfiguration configuration;
  wrenInitConfiguration(&configuration);
  configuration.writeFn = print;
  configuration.errorFn = complain;
  return wrenInterpret(wrenNewVM(&configuration), "main", script);
}
