/* A harness that does what its input says, and prints the result on stderr. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

extern char **environ;
static int initialised, own_runs, *runs = &own_runs;
static FILE *opened_early;

static void *idle(void *arg) { return pause(), arg; }

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  pthread_t thread;
  initialised++;
  if (getenv("THREAD")) pthread_create(&thread, NULL, idle, NULL);
  if (getenv("SHARE")) runs = mmap(NULL, sizeof *runs, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (getenv("EARLY_FILE")) {
    opened_early = fopen("early", "w+");
    fputs("abc", opened_early);
    rewind(opened_early);
  }
  return 0;
}

static void report(long result) { fputs(result < 0 ? "refused" : "done", stderr); }

static int connect_to(int port) {
  struct sockaddr_in to = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  int fd = socket(AF_INET, SOCK_STREAM, 0);
  return fd < 0 ? fd : connect(fd, (struct sockaddr *)&to, sizeof to);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char line[512] = "", *arg = line;
  memcpy(line, data, size < sizeof line ? size : sizeof line - 1);
  strsep(&arg, " ");
#define ON(command) if (!strcmp(line, command))
  ON("state") fprintf(stderr, "%d %d %d", initialised, ++*runs, open("mine", O_CREAT | O_EXCL | O_WRONLY, 0600) >= 0);
  ON("early") fprintf(stderr, "%c %d", fgetc(opened_early), unlink("early"));
  ON("chance") {
    unsigned a = 0, b = 0;
    getrandom(&a, sizeof a, 0);
    read(open("/dev/urandom", O_RDONLY), &b, sizeof b);
    fprintf(stderr, "%u %u %ld %d", a, b, (long)time(NULL), getpid());
  }
  ON("env") for (char **e = environ; *e; e++) fprintf(stderr, "%s\n", *e);
  ON("fds") for (int fd = 3; fd < 1024; fd++) if (fcntl(fd, F_GETFD) >= 0) fprintf(stderr, "%d ", fd);
  ON("read") report(open(arg, O_RDONLY));
  ON("write") report(open(arg, O_WRONLY | O_CREAT, 0600));
  ON("truncate") report(open(arg, O_RDONLY | O_TRUNC) & truncate(arg, 0));
  ON("chmod") report(chmod(arg, 0));
  ON("link") report(link(arg, "link"));
  ON("connect") report(connect_to(atoi(arg)));
  ON("signal") report(kill(getppid(), 0));
  ON("trace") report(ptrace(PTRACE_SEIZE, getppid(), 0, 0));
  ON("limit") report(prlimit(getppid(), RLIMIT_CORE, &(struct rlimit){0, 0}, NULL));
  ON("exec") report(execl("/bin/true", "true", NULL));
  ON("fork") {
    pid_t child = fork();
    if (child == 0) idle(NULL);
    fprintf(stderr, "%d", child);
  }
  ON("lock") mkdir("locked", 0700), mkdir("locked/inner", 0);
  ON("abort") abort();
  ON("suicide") raise(SIGKILL);
  ON("exit") exit(7);
  ON("spin") for (volatile int i = 0;; i++) continue;
  ON("deaf") {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    for (;;) sleep(1);
  }
  ON("work") while (clock() < atoi(arg) * (CLOCKS_PER_SEC / 1000)) continue;
  ON("await") while (access(arg, F_OK) != 0) usleep(1000);
  ON("memory") for (char *block; (block = malloc(1 << 20));) memset(block, 1, 1 << 20);
  ON("disk") for (int i = 0;; i++) {
    static char block[1 << 20];
    sprintf(line, "file%d", i);
    int fd = open(line, O_CREAT | O_WRONLY, 0600);
    write(fd, block, sizeof block);
    close(fd);
  }
  ON("shout") for (int i = 0; i < 100000; i++) fprintf(stderr, "%999d\n", i);
  return 0;
}
