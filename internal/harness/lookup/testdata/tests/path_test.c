#include <geo/path.h>

void test_null_pointers(void) { path_append(NULL, NULL, 0); }
void test_comment(void) { /* path_append(p, s, 0); */ }
void test_append(void) {
  struct step s = {{1, 2}};
  CHECK(path_append(path_parse("M"), &s, PATH_CLOSED));
}
