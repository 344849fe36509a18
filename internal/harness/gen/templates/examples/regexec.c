// int regexec(const regex_t *, const char *, size_t, regmatch_t *, int)
#include <regex.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C"
#endif
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 2 || size > 4096) return 0;
  /* Two bytes choose the flags and where the rest splits into two strings. */
  int flags = (data[0] & 1 ? REG_EXTENDED : 0) | (data[0] & 2 ? REG_ICASE : 0);
  size_t split = data[1] % (size - 1);
  char *pattern = strndup((const char *)data + 2, split);
  char *text = strndup((const char *)data + 2 + split, size - 2 - split);

  regex_t compiled;
  if (pattern && text && regcomp(&compiled, pattern, flags) == 0) {
    regmatch_t matches[4];
    regexec(&compiled, text, 4, matches, data[0] & 4 ? REG_NOTBOL : 0);
    regfree(&compiled);
  }
  free(pattern);
  free(text);
  return 0;
}
