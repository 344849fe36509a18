#include "geo/shape.hpp"

using namespace geo;

void Shape::scale(int factor) { area_ *= factor; }
void Shape::scale(const char *fraction, bool round) { update(); }
void Shape::update() {}
bool Shape::operator==(const Shape &other) const { return area_ == other.area_; }
void Scene::scale(const char *fraction) {}
