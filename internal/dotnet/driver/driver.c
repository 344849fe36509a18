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

enum { edges = 1 << 16, most_words = 256, runtime_mb = 512, spare_seconds = 10 };

typedef int initialize_t(const char *program, const char *domain, int count, const char **keys, const char **values, void **host, unsigned *id);
typedef int create_delegate_t(void *host, unsigned id, const char *assembly, const char *type, const char *method, void *function);

void __sanitizer_cov_8bit_counters_init(uint8_t *start, uint8_t *end);
void __sanitizer_cov_pcs_init(const uintptr_t *start, const uintptr_t *end);

static _Alignas(64) uint8_t counters[edges];
static uintptr_t addresses[2 * edges]; /* and flags. They are unknown, but without them libFuzzer reports no coverage. */
static const char *(*run)(const uint8_t *data, int size, int seconds);
static int seconds; /* that an input may take, or 0 to leave that to libFuzzer */

static struct sigaction libfuzzer_abort;

/* Before .NET aborts, it puts back the handler that it found at its start, which is before libFuzzer has one. */
static void pass_abort_on(int number, siginfo_t *info, void *context) {
  if (libfuzzer_abort.sa_flags & SA_SIGINFO) libfuzzer_abort.sa_sigaction(number, info, context);
}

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

/* Returns a limit among libFuzzer's flags, or 0. It leaves libFuzzer a higher one, for what .NET cannot stop. */
static int take_limit(int argc, char **argv, const char *flag, int spare) {
  for (int i = argc - 1; i > 0; i--) {
    if (strncmp(argv[i], flag, strlen(flag))) continue;
    int limit = atoi(argv[i] + strlen(flag));
    if (limit <= 0) return 0;
    if (asprintf(&argv[i], "%s%ld", flag, (long)limit + spare) < 0) err(1, "asprintf");
    return limit;
  }
  return 0;
}

/* The collector has to know the limit, or mere garbage would exceed it. */
static void limit_heap(int megabytes) {
  char bytes[32];
  snprintf(bytes, sizeof bytes, "%lx", (long)megabytes << 20);
  if (megabytes) setenv("DOTNET_GCHeapHardLimit", bytes, 0);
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

/* The lines of fuzzer.txt are variables as NAME=VALUE, an empty line, a line to print, and then the words for Fuzzing.Start. */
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
  if (count < 3) errx(1, "%s is damaged: build again", path);
  return count;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  char *program = realpath("/proc/self/exe", NULL), *words[most_words];
  if (!program) err(1, "/proc/self/exe");
  int replay = is_replay(*argc, *argv);
  if (replay) seconds = take_limit(*argc, *argv, "-timeout=", spare_seconds); /* libFuzzer's gives no managed stack */
  limit_heap(take_limit(*argc, *argv, "-rss_limit_mb=", runtime_mb));
  char *dir = join(strndup(program, strrchr(program, '/') - program), replay ? "lib/replay" : "lib/fuzz");
  if (strchr(dir, ':')) errx(1, ".NET cannot run from %s, which has a colon: move it", dir);
  int count = read_settings(join(dir, "fuzzer.txt"), words);
  fprintf(stderr, "%s\n", words[0]);
  words[1] = join(dir, words[1]);
  for (int i = 1; i < *argc && count < most_words; i++) /* for a program's Main; libFuzzer ignores flags with two dashes */
    if (!strncmp((*argv)[i], "--arg=", strlen("--arg="))) words[count++] = (*argv)[i] + strlen("--arg=");

  sigaction(SIGABRT, &(struct sigaction){.sa_sigaction = pass_abort_on, .sa_flags = SA_SIGINFO}, NULL);
  void *runtime = dlopen(join(dir, "libcoreclr.so"), RTLD_NOW), *host;
  if (!runtime) errx(1, "%s", dlerror());
  initialize_t *initialize = (initialize_t *)dlsym(runtime, "coreclr_initialize");
  create_delegate_t *create_delegate = (create_delegate_t *)dlsym(runtime, "coreclr_create_delegate");
  const char *keys[] = {"TRUSTED_PLATFORM_ASSEMBLIES", "NATIVE_DLL_SEARCH_DIRECTORIES", "APP_CONTEXT_BASE_DIRECTORY"};
  const char *values[] = {list_assemblies(dir), dir, dir};
  void (*start)(uint8_t *counters, int count, char **words);
  unsigned id;
  int status = initialize(program, "fuzzer", 3, keys, values, &host, &id);
  if (status >= 0) status = create_delegate(host, id, "Branchflip.Host", "Branchflip.Fuzzing", "Start", &start);
  if (status >= 0) status = create_delegate(host, id, "Branchflip.Host", "Branchflip.Fuzzing", "Run", &run);
  if (status < 0) errx(1, ".NET does not start from %s: error 0x%x", dir, status);
  __sanitizer_cov_8bit_counters_init(counters, counters + edges);
  __sanitizer_cov_pcs_init(addresses, addresses + 2 * edges);
  start(counters, count - 1, words + 1);

  /* libFuzzer takes only the signals that have no handler. It passes SIGSEGV on, of which .NET makes exceptions. */
  signal(SIGABRT, SIG_DFL);
  signal(SIGINT, SIG_DFL);
  signal(SIGTERM, SIG_DFL);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (!libfuzzer_abort.sa_flags) sigaction(SIGABRT, NULL, &libfuzzer_abort);
  const char *report = run(data, (int)size, seconds);
  if (report) {
    fprintf(stderr, "\n%s\n", report);
    abort();
  }
  return 0;
}
