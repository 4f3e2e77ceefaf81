// With these left in, the module is several times as large as SQLite.
#define exprtk_disable_enhanced_features
#define exprtk_disable_string_capabilities
#define exprtk_disable_cardinal_pow_optimisation
#define exprtk_disable_rtl_io_file
#define exprtk_disable_rtl_vecops
#include <cstdio>
#include "exprtk.hpp"
int main() {
  const char *formulas[] = {
      "(x + 2 * y) / (1 + abs(x - y)) - clamp(-1, x * y, 1) + max(x, y, 3)",
      "if (x < y and y > 0.5) { hypot(x, y) } else { x^2 - y % 3 }",
      "var total := 0; for (var i := 0; i < 12; i += 1) { total += i * x; if (total > 262) break; }; total",
      "var w[16] := [x]; w := w * 2 + v; w[3] += y; sum(w) + avg(v)",
      "switch { case x < 1 : y; case x < 2 : -y; default : floor(x * y); }",
      "x + (y *"};
  double x = 0, y = 0;
  std::vector<double> v(16, 1.5);
  exprtk::symbol_table<double> symbols;
  symbols.add_variable("x", x);
  symbols.add_variable("y", y);
  symbols.add_vector("v", v);
  exprtk::parser<double> parser;
  for (const char *formula : formulas) {
    double sum = 0;
    for (int round = 0; round < 500; round++) {
      exprtk::expression<double> expression;
      expression.register_symbol_table(symbols);
      if (!parser.compile(formula, expression)) continue;
      for (int step = 0; step < 800; step++) {
        x = step / 200.0, y = round / 100.0;
        sum += expression.value();
      }
    }
    std::printf("%a %s\n", sum, parser.error().c_str());
  }
}
