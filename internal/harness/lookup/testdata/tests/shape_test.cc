#include "geo/shape.hpp"

TEST(Scene, Scales) {
  geo::Scene scene(1);
  scene.scale("1/3");
}

TEST(Shape, Scales) {
  geo::Scene scene(1);
  geo::Shape *shape = scene.newShape();
  shape->scale("1/4");
}
