/* With the deterministic option, every run sees the same clock, process id and
 * random bytes. The clock ticks when it is read, so that waiting for it ends. */
#include "shim.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/time.h>
#include <time.h>

#define deterministic (noise_path != NULL)

enum { EPOCH = 1700000000, FIXED_PID = 4242 };

static u64 milliseconds, noise_state;

static u64 tick(void) { return __atomic_add_fetch(&milliseconds, 1, __ATOMIC_RELAXED); }

/* AddressSanitizer reads the clock inside its allocator, where dlsym cannot be called. */
static __typeof__(&clock_gettime) real_clock;
__attribute__((constructor)) static void find_real_clock(void) { real_clock = NEXT(clock_gettime); }

EXPORT int clock_gettime(clockid_t id, struct timespec *now) {
  if (!deterministic) return real_clock ? real_clock(id, now) : (int)syscall(SYS_clock_gettime, id, now);
  u64 ms = tick();
  int calendar = id == CLOCK_REALTIME || id == CLOCK_REALTIME_COARSE;
  *now = (struct timespec){(time_t)(ms / 1000) + (calendar ? EPOCH : 0), (long)(ms % 1000) * 1000000};
  return 0;
}

EXPORT int gettimeofday(struct timeval *now, void *zone) {
  if (!deterministic) return NEXT(gettimeofday)(now, zone);
  u64 ms = tick();
  *now = (struct timeval){(time_t)(ms / 1000) + EPOCH, (long)(ms % 1000) * 1000};
  return 0;
}

EXPORT time_t time(time_t *out) {
  time_t now = deterministic ? (time_t)(tick() / 1000) + EPOCH : NEXT(time)(NULL);
  if (out) *out = now;
  return now;
}

EXPORT clock_t clock(void) { return deterministic ? (clock_t)tick() * (CLOCKS_PER_SEC / 1000) : NEXT(clock)(); }

EXPORT pid_t getpid(void) { return deterministic ? FIXED_PID : own_pid(); }

EXPORT int kill(pid_t pid, int number) { return NEXT(kill)(deterministic && pid == FIXED_PID ? own_pid() : pid, number); }

static void fill_with_noise(uint8_t *out, size_t size) {
  while (size--) {
    noise_state = noise_state * 6364136223846793005u + 1442695040888963407u;
    *out++ = (uint8_t)(noise_state >> 56);
  }
}

EXPORT ssize_t getrandom(void *out, size_t size, unsigned flags) {
  if (!deterministic) return NEXT(getrandom)(out, size, flags);
  fill_with_noise(out, size);
  return (ssize_t)size;
}

EXPORT int getentropy(void *out, size_t size) {
  if (!deterministic) return NEXT(getentropy)(out, size);
  fill_with_noise(out, size);
  return 0;
}

/* The target reads a file of fixed noise in place of the kernel's devices. */
static const char *steady(const char *path) {
  int is_random = deterministic && path && (!strcmp(path, "/dev/urandom") || !strcmp(path, "/dev/random"));
  return is_random ? noise_path : path;
}

#define OVERRIDE_OPEN(name)                             \
  EXPORT int name(const char *path, int flags, ...) {   \
    va_list args;                                       \
    va_start(args, flags);                              \
    mode_t mode = va_arg(args, mode_t);                 \
    va_end(args);                                       \
    return NEXT(name)(steady(path), flags, mode);       \
  }
OVERRIDE_OPEN(open)
OVERRIDE_OPEN(open64)

EXPORT FILE *fopen(const char *path, const char *mode) { return NEXT(fopen)(steady(path), mode); }

EXPORT FILE *fopen64(const char *path, const char *mode) { return NEXT(fopen64)(steady(path), mode); }
