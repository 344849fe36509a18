/* A harness that uses temporary files as real ones do, and prints the line of the first step that fails. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MUST(step) if (!(step)) return fprintf(stderr, "line %d: %s", __LINE__, strerror(errno)), 0

static char early_path[] = "/tmp/early-XXXXXX";
static int early = -1;
static FILE *nameless;

static int holds(const char *path, const char *text) {
  char got[64] = "";
  int fd = open(path, O_RDONLY);
  return fd >= 0 && read(fd, got, sizeof got - 1) >= 0 && close(fd) == 0 && !strcmp(got, text);
}

static int create(const char *path) {
  FILE *f = fopen(path, "wx");
  return f && fputs("abc", f) >= 0 && fclose(f) == 0;
}

/* name is one that the host has in each temporary directory. Nothing is cleared away. */
static int use_files(const char *name) {
  char path[256], got[PATH_MAX] = "", file[] = "/tmp/file-XXXXXX";
  struct stat info;
  const char *dirs[] = {"/tmp", "/var/tmp", "/dev/shm"};
  for (int i = 0; i < 3; i++) {
    sprintf(path, "%s/%s", dirs[i], name);
    MUST(access(path, F_OK) != 0 && create(path) && holds(path, "abc"));
  }
  int fd = mkstemp(file);
  MUST(fd >= 0 && write(fd, "abcd", 4) == 4 && fchmod(fd, 0640) == 0 && futimens(fd, NULL) == 0 && truncate(file, 2) == 0);
  MUST(stat(file, &info) == 0 && info.st_size == 2 && (info.st_mode & 0777) == 0640);
  MUST(mkdir("/tmp", 0777) != 0 && errno == EEXIST && mkdir("/tmp/a", 0777) == 0 && mkdir("/tmp/a/b", 0777) == 0);
  MUST(rename(file, "/tmp/a/b/moved") == 0 && symlink("/tmp/a/b/moved", "/tmp/link") == 0 && holds("/tmp/link", "ab"));
  MUST(realpath("/tmp/link", got) && !strcmp(got, "/tmp/a/b/moved"));
  MUST(rename("/tmp/a/b/moved", "here") == 0 && holds("here", "ab") && rmdir("/tmp/a/b") == 0 && unlink("/tmp/link") == 0);
  DIR *dir = opendir("/tmp");
  int entries = 0;
  while (dir && readdir(dir)) entries++;
  MUST(entries == 4 && faccessat(dirfd(dir), name, R_OK, 0) == 0);
  MUST(syscall(SYS_open, "/tmp/raw", O_CREAT | O_WRONLY, 0600) >= 0 && chdir("/tmp") == 0 && holds(name, "abc") && holds("raw", ""));
  MUST(tmpfile() && write(memfd_create("m", 0), "a", 1) == 1);
  fd = shm_open("/shared", O_CREAT | O_EXCL | O_RDWR, 0600);
  MUST(fd >= 0 && posix_fallocate(fd, 0, 4096) == 0 && mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, fd, 0) != MAP_FAILED);
  for (int type = SOCK_STREAM, pair[2]; type <= SOCK_DGRAM; type++) {
    MUST(socketpair(AF_UNIX, type, 0, pair) == 0 && send(pair[0], "ab", 2, 0) == 2);
    MUST(sendmsg(pair[0], &(struct msghdr){.msg_iov = &(struct iovec){"c", 1}, .msg_iovlen = 1}, 0) == 1);
    MUST(recv(pair[1], got, 9, 0) == (type == SOCK_STREAM ? 3 : 2));
  }
  return fputs("done", stderr), 0;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  if (getenv("EARLY")) early = mkstemp(early_path), nameless = tmpfile();
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char line[256] = "", *arg = line;
  memcpy(line, data, size < sizeof line ? size : sizeof line - 1);
  strsep(&arg, " ");
  if (!strcmp(line, "use")) return use_files(arg);
  if (!strcmp(line, "early")) {
    MUST(holds(early_path, "") && write(early, arg, strlen(arg)) > 0 && holds(early_path, arg));
    MUST(fgetc(nameless) == EOF && write(fileno(nameless), "a", 1) == 1);
    fputs("done", stderr);
  }
  if (!strcmp(line, "through")) { /* a link in its own /tmp */
    MUST(symlink(arg, "/tmp/link") == 0);
    fputs(open("/tmp/link", O_RDWR) >= 0 || chmod("/tmp/link", 0) == 0 || truncate("/tmp/link", 0) == 0 ? "done" : "refused", stderr);
  }
  return 0;
}

#ifdef OWN_MAIN
int main(void) {
  static uint8_t data[256];
  return LLVMFuzzerTestOneInput(data, fread(data, 1, sizeof data, stdin));
}
#endif
