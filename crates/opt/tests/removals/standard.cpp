#include <compare>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>
#include "marks.h"

struct alignas(64) Wide { int x; };
void array(int x) { int *p = new (std::nothrow) int[9]; GONE_IF(!p); p[2] = x; delete[] p; }
void bad_length(long n) { try { delete[] new int[n]; } catch (...) { STAYS_IF(true); } }
void aligned() { Wide *p = new Wide{GONE_VALUE}; delete p; }
void owned() { auto p = std::make_unique<int>(GONE_VALUE); tick(); }
void before_delete(int *p) { *p = GONE_VALUE; delete p; }
void called_by_name() { void *p = ::operator new(4, std::nothrow); STAYS_IF(!p); ::operator delete(p); }
void owned_across_a_call(int x) { auto p = std::make_unique<int>(x); tick(); GONE_IF(*p != x); }
void handed_over(int x) { auto p = std::make_unique<int>(x); keep(p.get()); STAYS_IF(*p != x); }
void zeros() { std::vector<int> v(100); tick(); GONE_IF(v[50] != 0); }
void unread_vector() { std::vector<int> v{1, 2, GONE_VALUE}; tick(); }
void short_string() { std::string s = "abc"; GONE_IF(s.size() != 3 || s[1] != 'b'); }

void at_least(unsigned long a, unsigned long b) { GONE_IF(((a <=> b) >= 0) != (a >= b)); }
void above(short a, short b) { GONE_IF(((a <=> b) > 0) != (a > b)); }
void equal(int a, int b) { GONE_IF(((a <=> b) == 0) != (a == b)); }
void with_a_constant(int a) { GONE_IF(((a <=> 5) <= 0) != (a <= 5)); }
void floats(double a, double b) { GONE_IF(((a <=> b) < 0) != (a < b)); }
void floats_unordered(double a, double b) { STAYS_IF(((a <=> b) < 0) == ((a <=> b) >= 0)); }
struct Version { int number; auto operator<=>(const Version &) const = default; };
void defaulted(Version a, Version b) { GONE_IF((a < b) != (a.number < b.number)); }

void second_alternative(long x) { std::variant<char, long> v = x; GONE_IF(std::visit([](auto y) { return (long)y; }, v) != x); }
void optional(int x) { std::optional<int> o = x; GONE_IF(o.value_or(0) != x); }

struct Table { int cells[20]; const char *name; Table(int step) : name("table") { for (int i = 0; i < 20; i++) cells[i] = i * step; } };
struct Shape { int sides; Shape(int n) : sides(n) {} virtual int corners() const { return sides; } };
Shape other(3);
static const Table table(3);
static const Shape square(4);
void built() { keep((void *)&table); GONE_IF(table.cells[7] != 21 || table.name[0] != 't' || square.sides != 4); }
void public_object() { STAYS_IF(other.sides != 3); }
