#include <stddef.h>

int words_count(const char *text, size_t size);
int words_score(const char *text, size_t size);
int words_rate(const char *text, size_t size);
size_t words_length(const char *string);
char *words_copy(const char *text, size_t size);
void words_free(char *copy);
int words_field(const char *text, size_t size);
