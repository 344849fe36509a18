/* A libFuzzer program that runs .NET in its own process, so that libFuzzer's limits on time and memory apply to the
 * target, and its counters need no sharing. Beside it are lib/fuzz, with the instrumented assemblies, and lib/replay,
 * with the originals, whose stacks have line numbers. Each is a whole runtime, and has the file fuzzer.txt. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <err.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { most_words = 256 };

typedef int initialize_t(const char *program, const char *domain, int count, const char **keys, const char **values, void **host, unsigned *id);
typedef int create_delegate_t(void *host, unsigned id, const char *assembly, const char *type, const char *method, void *function);

__attribute__((section("__libfuzzer_extra_counters"), aligned(64))) static uint8_t counters[1 << 16];
static const char *(*run)(const uint8_t *data, int size, int seconds);
static int seconds; /* that an input may take, or 0 to leave that to libFuzzer */

static char *join(const char *dir, const char *name) {
  char *path;
  if (asprintf(&path, "%s/%s", dir, name) < 0) err(1, "asprintf");
  return path;
}

/* libFuzzer only runs its arguments if they are files. */
static int is_replay(int argc, char **argv) {
  struct stat info;
  for (int i = 1; i < argc; i++)
    if (argv[i][0] != '-') return stat(argv[i], &info) == 0 && S_ISREG(info.st_mode);
  return 0;
}

/* Takes over libFuzzer's limit on time, which gives no managed stack, and leaves it a later one for code that cannot be stopped. */
static void take_timeout(int argc, char **argv) {
  for (int i = 1; i < argc; i++)
    if (sscanf(argv[i], "-timeout=%d", &seconds) == 1 && seconds > 0 && asprintf(&argv[i], "-timeout=%d", seconds + 10) < 0) err(1, "asprintf");
}

static char *list_assemblies(const char *dir) {
  char *list;
  size_t size;
  FILE *text = open_memstream(&list, &size);
  DIR *entries = opendir(dir);
  if (!text || !entries) err(1, "%s", dir);
  for (struct dirent *entry; (entry = readdir(entries));) {
    const char *extension = strrchr(entry->d_name, '.');
    if (extension && !strcmp(extension, ".dll")) fprintf(text, "%s/%s:", dir, entry->d_name);
  }
  closedir(entries);
  fclose(text);
  return list;
}

/* The lines of fuzzer.txt are variables as NAME=VALUE, an empty line, and then the words for Fuzzing.Start. */
static int read_settings(const char *path, char **words) {
  FILE *file = fopen(path, "r");
  if (!file) err(1, "%s", path);
  int count = -1;
  size_t size = 0;
  for (char *line = NULL; count < most_words && getline(&line, &size, file) > 0; line = NULL, size = 0) {
    line[strcspn(line, "\n")] = 0;
    char *name = count < 0 && *line ? strsep(&line, "=") : NULL;
    if (name) setenv(name, line ? line : "", 0);
    else if (count++ >= 0) words[count - 1] = line;
  }
  fclose(file);
  if (count < 2) errx(1, "%s is damaged: build again", path);
  return count;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  char *program = realpath("/proc/self/exe", NULL), *words[most_words];
  if (!program) err(1, "/proc/self/exe");
  int replay = is_replay(*argc, *argv);
  if (replay) take_timeout(*argc, *argv);
  char *dir = join(strndup(program, strrchr(program, '/') - program), replay ? "lib/replay" : "lib/fuzz");
  if (strchr(dir, ':')) errx(1, ".NET cannot run from %s, which has a colon: move it", dir);
  int count = read_settings(join(dir, "fuzzer.txt"), words);
  words[0] = join(dir, words[0]);
  for (int i = 1; i < *argc && count < most_words; i++) /* for a program's Main; libFuzzer ignores flags with two dashes */
    if (!strncmp((*argv)[i], "--arg=", strlen("--arg="))) words[count++] = (*argv)[i] + strlen("--arg=");

  void *runtime = dlopen(join(dir, "libcoreclr.so"), RTLD_NOW), *host;
  if (!runtime) errx(1, "%s", dlerror());
  initialize_t *initialize = (initialize_t *)dlsym(runtime, "coreclr_initialize");
  create_delegate_t *create_delegate = (create_delegate_t *)dlsym(runtime, "coreclr_create_delegate");
  const char *keys[] = {"TRUSTED_PLATFORM_ASSEMBLIES", "NATIVE_DLL_SEARCH_DIRECTORIES", "APP_CONTEXT_BASE_DIRECTORY"};
  const char *values[] = {list_assemblies(dir), dir, dir};
  int (*start)(uint8_t *counters, int count, char **words);
  unsigned id;
  int status = initialize(program, "fuzzer", 3, keys, values, &host, &id);
  if (status >= 0) status = create_delegate(host, id, "Branchflip.Host", "Branchflip.Fuzzing", "Start", &start);
  if (status >= 0) status = create_delegate(host, id, "Branchflip.Host", "Branchflip.Fuzzing", "Run", &run);
  if (status < 0) errx(1, ".NET does not start from %s: error 0x%x", dir, status);
  if (start(counters, count, words)) _exit(1);

  /* libFuzzer takes only the signals that have no handler. It passes SIGSEGV on, of which .NET makes exceptions. */
  signal(SIGABRT, SIG_DFL);
  signal(SIGINT, SIG_DFL);
  signal(SIGTERM, SIG_DFL);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const char *report = run(data, (int)size, seconds);
  if (report) {
    fprintf(stderr, "%s\n", report);
    abort();
  }
  return 0;
}
