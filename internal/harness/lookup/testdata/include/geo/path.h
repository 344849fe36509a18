#include "api.h"

#define PATH_CLOSED 1
#define PATH_UNUSED 2

typedef struct path_impl path;
typedef struct {
  int x, y;
} point;
struct step {
  point to;
};

GEO_API(path *) path_empty(void);
GEO_API(path *) path_parse(const char *text);
GEO_API(void) path_free(path *p);

/* These keep no pointer to their steps.
   The flags may have PATH_CLOSED. */
GEO_API(int) path_prepend(path *p, const struct step *s, int flags);
GEO_API(int) path_append(path *p, const struct step *s, int flags);

/* The number of steps. */
GEO_ENTRY(7, int, path_length, (const path *p))
