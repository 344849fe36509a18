/* The fork server: start-up, the request loop, and the confinement of each child. */
#include "shim.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { SYS_LANDLOCK_RESTRICT_SELF = 446, MAX_OPEN_FILES = FD_MEMORY + FD_SHIFT };

/* pthread_atfork is a wrapper around this in the static part of libc. */
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);
extern void *__libc_malloc(size_t);
extern void __libc_free(void *);

struct journal *journal;

static int (*target_main)(int, char **, char **);
static struct control *shared_control, config;
static struct journal *shared_journal;
static pid_t server_pid;

/* The counters do not fill their first and last pages. What else lies there is
 * shared with the children too, and so has to be put back before each run. */
static struct counter_pages { uint8_t *start, *fresh; size_t size; } counter_pages[MAX_MODULES];

/* Children share file offsets with the server, and what waits in pipes and sockets. Those have no offset, but -1. */
static struct open_file { int fd; long offset; } open_files[MAX_OPEN_FILES];
static int open_file_count;

static void check(int ok, const char *what) {
  if (ok) return;
  dprintf(STDERR_FILENO, "fork server: %s: %s\n", what, strerror(errno));
  raw_exit(127);
}

static void *map_private(size_t size) {
  void *p = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  check(p != MAP_FAILED, "mmap");
  return p;
}

static void attach(void) {
  for (int fd = FD_MEMORY; fd < FD_PRELOADS; fd++) {
    check(dup3(fd, fd + FD_SHIFT, O_CLOEXEC) >= 0, "dup3");
    close(fd);
  }
  shared_control = mmap(NULL, CONTROL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, FD_MEMORY + FD_SHIFT, 0);
  check(shared_control != MAP_FAILED && madvise(shared_control, CONTROL_SIZE, MADV_DONTFORK) == 0, "mmap");
  config = *shared_control;
  shared_journal = mmap(NULL, config.total_size - CONTROL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
                        FD_MEMORY + FD_SHIFT, CONTROL_SIZE);
  check(shared_journal != MAP_FAILED, "mmap");
  for (u64 i = 0; i < config.preloads; i++) close(FD_PRELOADS + (int)i);
  unsetenv("LD_PRELOAD");
}

static void send_reply(struct reply reply) {
  if (raw_syscall(SYS_write, FD_REPLIES + FD_SHIFT, (long)&reply, sizeof reply, 0) != sizeof reply) raw_exit(0);
}

static struct request await_request(void) {
  struct request request;
  long n;
  do n = raw_syscall(SYS_read, FD_REQUESTS + FD_SHIFT, (long)&request, sizeof request, 0);
  while (n == -EINTR);
  if (n == sizeof request) return request;
  snapshot_end();
  raw_exit(0);
}

/* Moves the counters into shared memory, where they outlive any death of a child. */
static void share_counters(void) {
  for (u64 i = 0; i < config.module_count; i++) {
    u64 address = config.modules[i].address, size = config.modules[i].size, lead = address % PAGE;
    struct counter_pages *p = &counter_pages[i];
    if (!size) continue;
    p->start = (uint8_t *)(address - lead);
    p->size = (lead + size + PAGE - 1) / PAGE * PAGE;
    p->fresh = copy_pages(map_private(p->size), p->start, p->size);
    /* Until the first run, the file holds the counts of start-up. */
    check(pwrite(FD_MEMORY + FD_SHIFT, p->fresh, p->size, (off_t)config.modules[i].offset) == (ssize_t)p->size, "pwrite");
    check(mmap(p->start, p->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, FD_MEMORY + FD_SHIFT,
               (off_t)config.modules[i].offset) != MAP_FAILED, "mmap");
    madvise(p->fresh, p->size, MADV_DONTFORK);
  }
  close(FD_MEMORY + FD_SHIFT);
}

/* A process that the target forks must not count, or report, as the run itself. */
static void leave_run(void) {
  if (!journal) return;
  journal = NULL;
  for (u64 i = 0; i < config.module_count; i++) {
    struct counter_pages *p = &counter_pages[i];
    if (p->size) mremap(copy_pages(map_private(p->size), p->start, p->size), p->size, p->size, MREMAP_MAYMOVE | MREMAP_FIXED, p->start);
  }
}

/* The child's filter refuses the C library's fork in silence. The guard hears of this call, and reports it. */
static void report_fork(void) {
  if (journal && config.sandbox) raw_syscall(SYS_fork, 0, 0, 0, 0);
}

static void reset_counters(void) {
  for (u64 i = 0; i < config.module_count; i++) {
    struct counter_pages *p = &counter_pages[i];
    u64 lead = config.modules[i].address % PAGE, end = lead + config.modules[i].size;
    if (!p->size) continue;
    copy_pages(p->start, p->fresh, lead);
    zero_bytes(p->start + lead, end - lead);
    copy_pages(p->start + end, p->fresh + end, p->size - end);
  }
}

static int bytes_waiting(int fd) {
  int count = -1;
  raw_syscall(SYS_ioctl, fd, FIONREAD, (long)&count, 0);
  return count;
}

static void note_open_files(void) {
  for (int fd = 0; fd < MAX_OPEN_FILES; fd++) {
    if (fd == STDOUT_FILENO || fd == STDERR_FILENO) continue;
    long offset = lseek(fd, 0, SEEK_CUR);
    if (offset >= 0 || bytes_waiting(fd) == 0) open_files[open_file_count++] = (struct open_file){fd, offset};
  }
}

static void reset_file(const struct open_file *f) {
  static char unread[PAGE];
  if (f->offset >= 0) raw_syscall(SYS_lseek, f->fd, f->offset, SEEK_SET, 0);
  else while (bytes_waiting(f->fd) > 0 && raw_syscall(SYS_read, f->fd, (long)unread, sizeof unread, 0) > 0) continue;
}

static void set_limit(int resource, u64 value) {
  struct rlimit limit;
  check(getrlimit(resource, &limit) == 0, "getrlimit");
  if (value < limit.rlim_max) limit.rlim_max = value;
  limit.rlim_cur = limit.rlim_max;
  check(setrlimit(resource, &limit) == 0, "setrlimit");
}

static long install_filter(u64 *instructions, u64 size, u64 flags) {
  struct sock_fprog program = {(unsigned short)size, (struct sock_filter *)instructions};
  return raw_syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, (long)flags, (long)&program, 0);
}

/* A filter with a guard is installed before the target's start-up, so that this has the same /tmp as the
 * runs. The guard lets it do all else. If the start-up is contained too, there is such a filter already. */
static void meet_guard(char **argv) {
  if (config.filter_flags && config.server_filter_size) {
    u64 input = (u64)(argv[config.input_arg] + config.input_offset);
    for (u64 i = 0; config.input_arg && i < config.server_filter_size; i++) {
      u64 *step = &config.server_filter[i], k = *step >> 32; /* of a struct sock_filter */
      if (k == FILTER_INPUT_LOW || k == FILTER_INPUT_HIGH) *step = (uint32_t)*step | (k == FILTER_INPUT_LOW ? input : input >> 32) << 32;
    }
    check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "prctl");
    struct { struct cmsghdr head; int listener; } rights = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}, 0};
    rights.listener = (int)install_filter(config.server_filter, config.server_filter_size, config.filter_flags);
    errno = -rights.listener;
    check(rights.listener >= 0, "seccomp");
    struct iovec byte = {"", 1};
    struct msghdr message = {.msg_iov = &byte, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    errno = (int)-raw_syscall(SYS_sendmsg, FD_HANDOVER + FD_SHIFT, (long)&message, 0, 0);
    int sent = errno < 0;
    close(rights.listener);
    check(sent, "sendmsg");
  }
  close(FD_HANDOVER + FD_SHIFT);
}

/* Applies to the server all that children can inherit, so that it is paid for once. */
static void confine_server(void) {
  signal(SIGXFSZ, SIG_IGN);
  set_limit(RLIMIT_CORE, 0);
  set_limit(RLIMIT_FSIZE, config.file_limit);
  set_limit(RLIMIT_AS, config.memory_limit);
  if (!config.sandbox) return;
  set_limit(RLIMIT_NOFILE, config.open_limit);
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct none[2] = {{0}};
  check(syscall(SYS_capset, &header, none) == 0, "capset");
  check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "prctl");
  if (config.filter_flags) return;
  errno = (int)-install_filter(config.server_filter, config.server_filter_size, 0);
  check(errno == 0, "seccomp");
}

static int confine_child(int reused) {
  long failed = raw_syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0);
  if (reused) failed |= snapshot_begin();
  if (reused && !config.sandbox) failed |= raw_syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0);
  if (raw_syscall(SYS_getppid, 0, 0, 0, 0) != server_pid) raw_exit(0);
  if (config.sandbox) {
    struct sock_filter filter[config.child_filter_size];
    uint32_t self = (uint32_t)own_pid();
    memcpy(filter, config.child_filter, sizeof filter);
    for (u64 i = 0; i < config.child_filter_size; i++)
      if (filter[i].k == FILTER_OWN_PID) filter[i].k = self;
    failed |= raw_syscall(SYS_LANDLOCK_RESTRICT_SELF, FD_RULESET + FD_SHIFT, 0, 0, 0);
    failed |= install_filter((u64 *)filter, config.child_filter_size, 0);
  } else {
    failed |= raw_syscall(SYS_setpgid, 0, 0, 0, 0);
  }
  for (int fd = FD_REQUESTS; fd < FD_HANDOVER; fd++) failed |= raw_syscall(SYS_close, fd + FD_SHIFT, 0, 0, 0);
  snapshot_leave();
  return !failed && (!reused || !install_filter(config.snapshot_filter, config.snapshot_filter_size, 0));
}

static struct reply await_run(pid_t child) {
  shared_control->child_microseconds = 0;
  __atomic_store_n(&shared_control->child, (u64)child, __ATOMIC_RELEASE);
  int status = 0;
  struct rusage usage = {0};
  long waited;
  do waited = raw_syscall(SYS_wait4, child, (long)&status, 0, (long)&usage);
  while (waited == -EINTR);
  check(waited == child, "wait4");
  shared_control->child = 0;
  if (!config.sandbox) kill(-child, SIGKILL);
  return (struct reply){.status = (u64)status, .max_rss_kb = (u64)usage.ru_maxrss};
}

/* Serves requests. It returns only in a child, with the request to run. */
static struct request serve(void) {
  for (;;) {
    struct request request = await_request();
    reset_counters();
    for (int i = 0; i < open_file_count; i++) reset_file(&open_files[i]);
    if (request.way != WAY_FORK && request.way != WAY_START) {
      send_reply(request.way == WAY_TAKE ? snapshot_take() : snapshot_run(request));
      continue;
    }
    pid_t child = fork();
    if (child == 0) return request;
    check(child > 0, "fork");
    send_reply(request.way == WAY_START ? snapshot_adopt(child) : await_run(child));
  }
}

/* Leaves untouched room in the heap, so that most runs need not ask the kernel for any. After glibc
 * has freed a block that it had mapped apart, it takes smaller ones from the heap and keeps them. */
static void widen_heap(void) {
  enum { ROOM = 2 << 20 };
  __libc_free(__libc_malloc(ROOM + PAGE));
  __libc_free(__libc_malloc(ROOM));
}

/* What the server left there depends on earlier requests, and a target may read what it has not written. */
__attribute__((noinline)) static void clear_stack(void) {
  uint8_t below[2 * PAGE];
  zero_bytes(below, sizeof below);
}

static int take_over(int argc, char **argv, char **envp) {
  exits_prepare();
  u64 bias = getauxval(AT_ENTRY) - config.entry;
  if (config.initialize) ((int (*)(int *, char ***))(bias + config.initialize))(&argc, &argv);
  widen_heap();
  check(snapshot_prepare(shared_control), "mmap");

  send_reply((struct reply){0}); /* branchflip now looks up where the modules were loaded */
  await_request();
  config = *shared_control;
  server_pid = own_pid();
  signal(SIGCHLD, SIG_DFL);
  share_counters();
  note_open_files();
  __register_atfork(report_fork, NULL, leave_run, NULL);
  for (u64 i = 0; i < config.trap_count; i++) traps_add(config.traps[i]);
  confine_server();
  send_reply((struct reply){0});

  struct request request = serve();
  journal = shared_journal;
  int reused = request.way == WAY_START;
  if (!confine_child(reused)) {
    journal->ending = ENDED_UNCONFINED;
    raw_exit(127);
  }
  if (reused) request.input_size = snapshot_await(config.open_files);
  exits_begin(__builtin_frame_address(0), reused);
  determinism_begin(reused);
  watch_begin(request.watch_count);
  clear_stack();
  errno = 0;
  if (!config.test_one) {
    int status = target_main(argc, argv, envp);
    __asm__ volatile("" ::: "memory"); /* no tail call: stack walks must find this frame */
    return status;
  }

  /* A copy of the exact size, as under libFuzzer, so that sanitizers see overreads. */
  uint8_t *data = malloc(request.input_size);
  memcpy(data, journal->input, request.input_size);
  ((int (*)(const uint8_t *, size_t))(bias + config.test_one))(data, request.input_size);
  exits_end(ENDED_RETURN);
  raw_exit(0);
}

EXPORT int __libc_start_main(int (*main)(int, char **, char **), int argc, char **argv, void *init, void *fini,
                             void *rtld_fini, void *stack_end) {
  target_main = main;
  attach();
  meet_guard(argv);
  determinism_prepare(); /* before the constructors, which may seed generators */
  return NEXT(__libc_start_main)(take_over, argc, argv, init, fini, rtld_fini, stack_end);
}
