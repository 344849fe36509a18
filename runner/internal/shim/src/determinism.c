/* With the deterministic option, every run sees the same clock, process id and
 * random bytes. The clock ticks when it is read, so that waiting for it ends.
 *
 * Without it, a run reports which of them it has looked at. The runner then tries
 * the input on variants of the server, which see other times and process ids. */
#include "shim.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/time.h>
#include <time.h>

#define deterministic (noise_path != NULL)

enum { EPOCH = 1700000000, FIXED_PID = 4242 };

static const char *noise_path;
static u64 milliseconds, noise_state, startup_clock_reads;
static u64 earlier_runs; /* their processor time in this process, in nanoseconds */
static int variant;

void determinism_prepare(void) {
  const char *digit = getenv("BRANCHFLIP_VARIANT");
  variant = digit ? *digit - '0' : 0;
  noise_path = getenv("BRANCHFLIP_NOISE");
}

void determinism_begin(int reused) {
  journal->clock_reads = startup_clock_reads;
  if (reused && !deterministic) earlier_runs = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
}

/* The process id counts as a clock too. */
static void note_clock_read(void) { __atomic_add_fetch(journal ? &journal->clock_reads : &startup_clock_reads, 1, __ATOMIC_RELAXED); }

/* A variant's calendar is behind by a multiple of a prime, so that n variants
 * in a row see every remainder of the time modulo n. Each run adds a multiple of
 * all small numbers. Threads get the true time, since they wait for deadlines. */
static time_t lag(void) {
  enum { PRIME = 1009, ALL_TO_TEN = 2520 };
  if (!variant || (journal && journal->marks & MARK_THREADS)) return 0;
  return variant * PRIME + (journal ? own_pid() % 16 * ALL_TO_TEN : 0);
}

static u64 tick(void) { return __atomic_add_fetch(&milliseconds, 1, __ATOMIC_RELAXED); }

/* AddressSanitizer reads the clock inside its allocator, where dlsym cannot be called. */
static __typeof__(&clock_gettime) real_clock;
__attribute__((constructor)) static void find_real_clock(void) { real_clock = NEXT(clock_gettime); }

/* Only the sanitizers that have an allocator define this. */
extern size_t __sanitizer_get_heap_size(void) __attribute__((weak, visibility("default")));

EXPORT int clock_gettime(clockid_t id, struct timespec *now) {
  int calendar = id == CLOCK_REALTIME || id == CLOCK_REALTIME_COARSE;
  if (!deterministic) {
    int result = real_clock ? real_clock(id, now) : (int)syscall(SYS_clock_gettime, id, now);
    if (calendar || !__sanitizer_get_heap_size) note_clock_read();
    if (calendar && result == 0) now->tv_sec -= lag();
    if (earlier_runs && result == 0 && (id == CLOCK_PROCESS_CPUTIME_ID || id == CLOCK_THREAD_CPUTIME_ID || id < 0)) {
      u64 spent = cpu_time(CLOCK_PROCESS_CPUTIME_ID) - earlier_runs;
      *now = (struct timespec){(time_t)(spent / 1000000000), (long)(spent % 1000000000)};
    }
    return result;
  }
  u64 ms = tick();
  *now = (struct timespec){(time_t)(ms / 1000) + (calendar ? EPOCH : 0), (long)(ms % 1000) * 1000000};
  return 0;
}

EXPORT int timespec_get(struct timespec *now, int base) {
  return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, now) == 0 ? base : 0;
}

EXPORT int gettimeofday(struct timeval *now, void *zone) {
  if (!deterministic) {
    int result = NEXT(gettimeofday)(now, zone);
    struct timeval *volatile wanted = now; /* it may be null, whatever the header says */
    note_clock_read();
    if (wanted && result == 0) wanted->tv_sec -= lag();
    return result;
  }
  u64 ms = tick();
  *now = (struct timeval){(time_t)(ms / 1000) + EPOCH, (long)(ms % 1000) * 1000};
  return 0;
}

EXPORT time_t time(time_t *out) {
  if (!deterministic) note_clock_read();
  time_t now = deterministic ? (time_t)(tick() / 1000) + EPOCH : NEXT(time)(NULL) - lag();
  if (out) *out = now;
  return now;
}

EXPORT clock_t clock(void) {
  if (deterministic) return (clock_t)tick() * (CLOCKS_PER_SEC / 1000);
  note_clock_read();
  return NEXT(clock)() - (clock_t)(earlier_runs / 1000);
}

static pid_t seen_pid(void) { return deterministic || variant ? FIXED_PID + variant : own_pid(); }

EXPORT pid_t getpid(void) {
  if (!deterministic) note_clock_read();
  return seen_pid();
}

EXPORT int kill(pid_t pid, int number) { return NEXT(kill)(pid == seen_pid() ? own_pid() : pid, number); }

/* A generator may have been seeded from any clock that was read before. */
#define OVERRIDE_GENERATOR(name)                              \
  EXPORT __typeof__(name()) name(void) {                      \
    if (journal && journal->clock_reads) note_clock_read();   \
    return NEXT(name)();                                      \
  }
OVERRIDE_GENERATOR(rand)
OVERRIDE_GENERATOR(random)
OVERRIDE_GENERATOR(lrand48)
OVERRIDE_GENERATOR(drand48)

static void fill_with_noise(uint8_t *out, size_t size) {
  while (size--) {
    noise_state = noise_state * 6364136223846793005u + 1442695040888963407u;
    *out++ = (uint8_t)(noise_state >> 56);
  }
}

/* Allocators call this while dlsym waits for them, so it cannot use NEXT. */
EXPORT long syscall(long number, ...) {
  va_list list;
  long a[6];
  va_start(list, number);
  for (int i = 0; i < 6; i++) a[i] = va_arg(list, long);
  va_end(list);
  if (number == SYS_getrandom && deterministic) {
    fill_with_noise((uint8_t *)a[0], (size_t)a[1]);
    return a[1];
  }
  if (number == SYS_getrandom) mark(MARK_RANDOM);
  number = raw_syscall6(number, a[0], a[1], a[2], a[3], a[4], a[5]);
  if (number >= 0 || number < -4095) return number;
  errno = (int)-number;
  return -1;
}

EXPORT ssize_t getrandom(void *out, size_t size, unsigned flags) {
  if (deterministic) return syscall(SYS_getrandom, out, size);
  mark(MARK_RANDOM);
  return NEXT(getrandom)(out, size, flags);
}

EXPORT int getentropy(void *out, size_t size) {
  if (deterministic) return getrandom(out, size, 0) < 0;
  mark(MARK_RANDOM);
  return NEXT(getentropy)(out, size);
}

/* libstdc++'s std::random_device, which would ask the processor. */
EXPORT uint32_t _ZNSt13random_device9_M_getvalEv(void *self) {
  uint32_t word;
  while (getrandom(&word, sizeof word, 0) < 0 && errno == EINTR) continue;
  return word;
}

/* These are random in any case. */
EXPORT uint32_t arc4random(void) { return mark(MARK_RANDOM), NEXT(arc4random)(); }

EXPORT uint32_t arc4random_uniform(uint32_t bound) { return mark(MARK_RANDOM), NEXT(arc4random_uniform)(bound); }

EXPORT void arc4random_buf(void *out, size_t size) { mark(MARK_RANDOM), NEXT(arc4random_buf)(out, size); }

/* Sanitizers check strcmp, and open files before they are ready to. */
static int equal(const char *a, const char *b) {
  for (; *a == *b; a++, b++)
    if (!*a) return 1;
  return 0;
}

/* A deterministic target reads a file of fixed noise in place of the kernel's devices. */
static const char *steady(const char *path) {
  if (!path || !(equal(path, "/dev/urandom") || equal(path, "/dev/random"))) return path;
  if (deterministic) return noise_path;
  mark(MARK_RANDOM);
  return path;
}

/* The mode that may follow the last named argument. */
#define MODE_AFTER(flags)                 \
  __extension__({                         \
    va_list args;                         \
    va_start(args, flags);                \
    mode_t mode = va_arg(args, mode_t);   \
    va_end(args);                         \
    mode;                                 \
  })

EXPORT int open(const char *path, int flags, ...) { return NEXT(open)(steady(path), flags, MODE_AFTER(flags)); }

EXPORT int open64(const char *path, int flags, ...) { return NEXT(open64)(steady(path), flags, MODE_AFTER(flags)); }

EXPORT int openat(int dir, const char *path, int flags, ...) { return NEXT(openat)(dir, steady(path), flags, MODE_AFTER(flags)); }

EXPORT int openat64(int dir, const char *path, int flags, ...) { return NEXT(openat64)(dir, steady(path), flags, MODE_AFTER(flags)); }

EXPORT FILE *fopen(const char *path, const char *mode) { return NEXT(fopen)(steady(path), mode); }

EXPORT FILE *fopen64(const char *path, const char *mode) { return NEXT(fopen64)(steady(path), mode); }
