// A harness whose input is a list of words. Most check that one kind of state is as
// start-up left it, abort if it is not, and then change it. The rest end the run.
#include <cpuid.h>
#include <fcntl.h>
#include <fenv.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define MUST(holds) ((holds) ? (void)0 : (fprintf(stderr, "line %d", __LINE__), abort()))
#define ON(name) if (!strcmp(word, name))

enum { PAGE = 4096, MB = 1 << 20, WRITABLE = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

static int data = 1, first_random, cores_at_fork;
static __thread int per_thread = 1;
static size_t heap_size;
static char *heap, *mapped, *reserved, *wiped;
static FILE *early;
static jmp_buf way_out;
alignas(PAGE) static struct stat far_away[64];

static char *map(void *at, size_t size, int rights, int flags) { return (char *)mmap(at, size, rights, ANONYMOUS | flags, -1, 0); }

__attribute__((no_profile_instrument_function)) static int count_cores(void) {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 0;
}

__attribute__((no_profile_instrument_function)) static void note_cores(void) { cores_at_fork = count_cores(); }

extern "C" int LLVMFuzzerInitialize(int *, char ***) {
  heap_size = getenv("HEAP_MB") ? atoi(getenv("HEAP_MB")) * (size_t)MB : 16 * PAGE;
  heap = (char *)memset(malloc(heap_size), 1, heap_size);
  *(mapped = map(0, PAGE, WRITABLE, 0)) = 1;
  madvise(mapped, PAGE, MADV_MERGEABLE);
  reserved = map(0, MB, PROT_NONE, 0);
  *(wiped = map(0, PAGE, WRITABLE, 0)) = 1;
  madvise(wiped, PAGE, MADV_WIPEONFORK);
  int gap = dup(0);
  early = fopen("/dev/zero", "r");
  close(gap);
  if (getenv("HOLD")) MUST(open(getenv("HOLD"), O_RDONLY) >= 0);
  pthread_atfork(NULL, NULL, note_cores);
  first_random = rand(), srand(1);
  return umask(022), 0;
}

static void nothing(int) {}
static void *set(void *flag) { return *(int *)flag = 1, flag; }
__attribute__((noinline)) static int constant(void) { return *(volatile int *)&data, 7; }

// It finds its frame untouched, far below the part of the stack that start-up has used.
__attribute__((noinline, no_sanitize("address"))) static void deep(void) {
  volatile char *frame = (char *)__builtin_alloca(MB);
  asm volatile("" : "+r"(frame));
  MUST(frame[0]++ == 0);
}

static void undoable(const char *word, size_t size) {
  ON("static") MUST(data++ == 1);
  ON("tls") MUST(per_thread++ == 1);
  ON("stack") deep();
  ON("heap") MUST(heap[size * 7919 * PAGE % heap_size]++ == 1);
  ON("leak") fprintf(stderr, "%p ", memset(malloc(size * 100), 1, size * 100));
  ON("brk") {
    char *more = (char *)sbrk(MB);
    MUST(more[MB - 1]++ == 0), fprintf(stderr, "%p ", more);
  }
  ON("mmap") {
    char *any = (char *)mremap(map(0, PAGE, WRITABLE, 0), PAGE, MB, MREMAP_MAYMOVE), *far = (char *)(0x7e0000000000);
    MUST(mapped[0]++ == 1 && any[0]++ == 0 && map(far, PAGE, WRITABLE, MAP_FIXED_NOREPLACE) == far), fprintf(stderr, "%p ", any);
  }
  ON("reserved") MUST(mprotect(reserved, PAGE, WRITABLE) == 0 && reserved[0]++ == 0);
  ON("fd") {
    int ends[2];
    MUST(pipe(ends) == 0 && fcntl(40, F_GETFD) < 0 && dup2(0, 40) == 40), fprintf(stderr, "%d %d ", ends[0], ends[1]);
  }
  ON("stdio") MUST(early->_IO_read_ptr == NULL && fgetc(early) == 0 && ungetc('x', early) && stdout->_IO_write_ptr == NULL && puts("unflushed"));
  ON("rand") MUST(rand() == first_random);
  ON("env") MUST(!getenv("SET") && setenv("SET", "1", 1) == 0);
  ON("handler") MUST(signal(SIGUSR1, nothing) == SIG_DFL && signal(SIGSYS, SIG_IGN) != SIG_IGN);
  ON("mask") {
    sigset_t one, old;
    sigemptyset(&one), sigaddset(&one, SIGUSR2);
    MUST(sigprocmask(SIG_BLOCK, &one, &old) == 0 && !sigismember(&old, SIGUSR2));
  }
  ON("rounding") MUST(fegetround() == FE_TONEAREST && fesetround(FE_UPWARD) == 0);
  ON("file") MUST(open("mine", O_CREAT | O_EXCL | O_WRONLY, 0600) >= 0 && open("/tmp/mine", O_CREAT | O_EXCL | O_WRONLY, 0600) >= 0);
  // The guard writes the result, to a page that the run itself only reads.
  ON("stat") MUST(far_away[0].st_mode == 0 && far_away[40].st_mode == 0 && stat("/tmp", &far_away[size % 2 * 40]) == 0);
  ON("denied") MUST(open("/etc/passwd", O_RDONLY) < 0);
  ON("cores") fprintf(stderr, "%d cores", count_cores());
  ON("forked") fprintf(stderr, "%d cores", cores_at_fork);
  ON("nap") usleep(100000);
  ON("clock") {
    MUST(clock() < CLOCKS_PER_SEC / 25);
    for (clock_t start = clock(); clock() < start + CLOCKS_PER_SEC / 50;) continue;
  }
  ON("parent") {
    iovec from = {heap, 1}, to = {&data, 1};
    MUST(syscall(SYS_process_vm_writev, getppid(), &from, 1, &to, 1, 0) < 0);
    char memory[32];
    snprintf(memory, sizeof memory, "/proc/%d/mem", getppid());
    MUST(open(memory, O_WRONLY) < 0 && open("/proc/self/mem", O_WRONLY) < 0);
  }
}

static void lasting(const char *word) {
  ON("unmap") MUST(mapped[1] == 0 && mprotect(mapped, PAGE, PROT_READ) == 0);
  ON("wiped") MUST(wiped[0]++ == 0);
  ON("swell") map(0, 16 * MB, WRITABLE, MAP_POPULATE);
  ON("close") MUST(close(0) == 0);
  ON("umask") MUST(umask(0) == 022);
  ON("timer") MUST(alarm(100) == 0);
  ON("chdir") MUST(access("../input", F_OK) == 0 && chdir("/") == 0);
  ON("limit") {
    rlimit old, low = {50, 50};
    MUST(getrlimit(RLIMIT_NOFILE, &old) == 0 && old.rlim_cur != 50 && setrlimit(RLIMIT_NOFILE, &low) == 0);
  }
  ON("pending") {
    sigset_t one;
    int ends[2];
    sigemptyset(&one), sigaddset(&one, SIGPIPE);
    MUST(sigprocmask(SIG_BLOCK, &one, NULL) == 0 && pipe(ends) == 0 && close(ends[0]) == 0 && write(ends[1], "", 1) < 0);
  }
  // It ends with all memory locked by a protection key, if the processor has those.
  ON("keys") {
    unsigned a, b, c = 0, d;
    __get_cpuid_count(7, 0, &a, &b, &c, &d);
    if (c & bit_OSPKE) asm volatile("wrpkru; mov %2, %%eax; syscall" : : "a"(1), "c"(0), "i"(SYS_exit_group), "d"(0), "D"(3));
  }
  ON("thread") {
    pthread_t thread;
    int flag = 0;
    MUST(pthread_create(&thread, NULL, set, &flag) == 0 && pthread_join(thread, NULL) == 0 && flag);
  }
  ON("code") {
    int (*volatile function)(void) = constant;
    MUST(function() == 7 && mprotect((void *)((uintptr_t)function & -PAGE), PAGE, WRITABLE | PROT_EXEC) == 0);
    memcpy((void *)function, "\x31\xc0\xc3", 3); // return 0
  }
}

struct spans { int count; struct { uintptr_t start, size; } at[64]; };

static int add_data(dl_phdr_info *file, size_t, void *arg) {
  spans *all = (spans *)arg;
  uintptr_t read_only = 0;
  for (const ElfW(Phdr) *p = file->dlpi_phdr; p < file->dlpi_phdr + file->dlpi_phnum; p++)
    if (p->p_type == PT_GNU_RELRO) read_only = p->p_vaddr + p->p_memsz;
  for (const ElfW(Phdr) *p = file->dlpi_phdr; p < file->dlpi_phdr + file->dlpi_phnum; p++) {
    uintptr_t start = p->p_vaddr > read_only ? p->p_vaddr : read_only, end = p->p_vaddr + p->p_memsz;
    if (p->p_type == PT_LOAD && p->p_flags & PF_W && start < end) all->at[all->count++] = {file->dlpi_addr + start, end - start};
  }
  return 0;
}

// Overwrites the variables of every loaded file, the fork server's too, and the heap, the thread's block and the stack.
__attribute__((no_sanitize("address"), no_profile_instrument_function)) static void scribble(void) {
  spans all = {3, {{(uintptr_t)heap, PAGE}, {(uintptr_t)pthread_self() - 256, 1024}, {(uintptr_t)__builtin_frame_address(0), 2048}}};
  dl_iterate_phdr(add_data, &all);
  for (int i = 0; i < all.count; i++) asm volatile("rep stosb" : "+D"(all.at[i].start), "+c"(all.at[i].size) : "a"(1) : "memory");
  asm volatile("std; xor %%esp, %%esp; syscall" : : "a"(SYS_exit_group), "D"(3));
}

__attribute__((noinline)) static void leave(const char *word) {
  ON("longjmp") longjmp(way_out, 1);
  ON("throw") throw 1;
  ON("exit") exit(5);
  ON("crash") *(volatile int *)8 = 0;
  ON("abort") abort();
  ON("hang") for (;;) pause();
  ON("scribble") scribble();
}

extern "C" int LLVMFuzzerTestOneInput(const char *input, size_t size) {
  char line[512] = "", *rest = line;
  memcpy(line, input, size < sizeof line ? size : sizeof line - 1);
  if (setjmp(way_out)) return 0;
  try {
    for (char *word; (word = strsep(&rest, " "));) undoable(word, size), lasting(word), leave(word);
  } catch (int) {
    fputs("caught", stderr);
  }
  return 0;
}
