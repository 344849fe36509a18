#include "api.h"

namespace geo {
class GEO_EXPORT Shape {
  friend class Scene;

 public:
  /// Scales by a whole number.
  void scale(int factor);
  /// Scales by a fraction, such as "1/2".
  void scale(const char *fraction = "1/2", bool round = true);
  int area() const { return area_; }
  bool operator==(const Shape &other) const;

 private:
  Shape();
  void update();
  int area_;
};

class GEO_EXPORT Scene {
 public:
  explicit Scene(int size) : size_(size) {}
  Shape *newShape();
  void scale(const char *fraction);
  template <typename T> void visit(T visitor) { visitor(size_); }

 private:
  int size_;
};
}  // namespace geo
