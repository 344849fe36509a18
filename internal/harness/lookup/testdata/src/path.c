#include "geo/path.h"
#include "impl.h"

#if 0
int path_append(path *p) { dead code
#endif

static int grow(path *p) { return ++p->length; }

#ifdef OLD
int path_length(path *p) {
#else
int path_length(const path *p) {
#endif
  return p->length;
}

GEO_API(int) path_append(path *p, const struct step *s, int flags) {
  return s && flags ? grow(p) : 0; /* "}" */
}
