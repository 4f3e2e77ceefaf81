// Virtual calls, containers, destructors and exceptions.
#include <algorithm>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <vector>

struct Shape {
  static inline int alive = 0;
  Shape() { alive++; }
  virtual ~Shape() { alive--; }
  virtual double area() const = 0;
};

struct Square : Shape {
  double side;
  explicit Square(double side) : side(side) {
    if (side < 0) throw std::invalid_argument("negative side");
  }
  double area() const override { return side * side; }
};

struct Ring : Shape {
  double outer, inner;
  Ring(double outer, double inner) : outer(outer), inner(inner) {}
  double area() const override { return 3 * (outer * outer - inner * inner); }
};

int main(int argc, char **) {
  std::vector<std::unique_ptr<Shape>> shapes;
  for (int i = 0; i < 11 + argc; i++) {
    try {
      auto ring = std::make_unique<Ring>(i, i / 2);
      shapes.push_back(std::make_unique<Square>(i * 5 % 7 - 1));
      if (i % 3 == 0) throw i;
      shapes.push_back(std::move(ring));
    } catch (const std::exception &error) {
      std::printf("%d: %s\n", i, error.what());
    } catch (int number) {
      std::printf("skipped %d\n", number);
    }
  }
  std::sort(shapes.begin(), shapes.end(), [](auto &a, auto &b) { return a->area() < b->area(); });
  for (auto &shape : shapes) std::printf("%g ", shape->area());
  std::printf("\n%d alive\n", Shape::alive);
  shapes.clear();
  std::printf("%d alive\n", Shape::alive);
}
