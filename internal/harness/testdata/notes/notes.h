#include <stddef.h>

typedef struct note note;

note *note_parse(const char *text);
void note_free(note *n);
void note_set_strict(note *n, int strict);
int note_weigh(const note *n, int digits);
int note_check(const char *text, size_t size);
int note_skip(const char *text, size_t size);
void note_start(void);
void note_finish(void);
