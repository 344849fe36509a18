/* The library that branchflip preloads into a coverage binary. It takes over
 * just before main, runs each input in a new or a restored child, and notes which
 * stack frames a run abandons. protocol.go mirrors the shared structures in this file.
 *
 * It is linked without libc, so that its imports carry no symbol versions and
 * one build loads under any glibc. */
#ifndef BRANCHFLIP_SHIM_H
#define BRANCHFLIP_SHIM_H

#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

typedef uint64_t u64;

#define EXPORT __attribute__((visibility("default")))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

/* The next definition of a function that this library overrides. */
#define NEXT(name)                                \
  __extension__({                                 \
    static void *next;                            \
    if (!next) next = dlsym(RTLD_NEXT, #name);    \
    (__typeof__(&name))next;                      \
  })

enum { PAGE = 4096, BREAKPOINT = 0xcc };

/* Descriptors as inherited. The server moves them up by FD_SHIFT, out of the target's way. */
enum { FD_MEMORY = 3, FD_REQUESTS, FD_REPLIES, FD_RULESET, FD_HANDOVER, FD_PRELOADS, FD_SHIFT = 56 };

#define SIG_STOP_RUN SIGXCPU

enum { MAX_MODULES = 64, MAX_FILTER = 512, MAX_EXITS = 8192, MAX_TRACE = 32 };
enum { MAX_WATCHES = 1 << 16, LOG_WORDS = 1 << 22, MAX_DEPTH = 256, MAX_TRAPS = 128, MAX_REGIONS = 1024 };

/* What a run did that bears on how far its counts can be trusted. */
enum mark {
  MARK_LOST = 1,          /* some frames were abandoned unseen */
  MARK_JUMPED = 2,        /* and flow may have gone on in the middle of any function */
  MARK_THREADS = 4,       /* a second thread ran */
  MARK_SHARED_WATCH = 8,  /* several threads got to watched instructions */
  MARK_RANDOM = 16,       /* random bytes were drawn */
  MARK_CYCLES = 32,       /* the processor's cycle counter was read */
};

struct trap { u64 pc, marks; };

/* How a part of the address space is put back after a run. */
enum region_kind {
  REGION_FIXED,    /* not at all: it is read-only or shared */
  REGION_COPIED,   /* from the server */
  REGION_WIPED,    /* it cannot be, since a fork empties it */
  REGION_RESERVED, /* it is mapped again, empty and inaccessible */
  REGION_FREE,     /* it is unmapped */
};
struct region { u64 start, end, kind; };

/* The first part of the shared memory. Children do not map it. */
struct control {
  u64 child;                       /* written by the server: the running child's pid */
  u64 child_microseconds;          /* and the processor time that it had used before this run */
  u64 total_size;                  /* of the shared memory */
  u64 entry, test_one, initialize; /* link-time addresses; test_one is 0 for an ordinary program */
  u64 preloads;                    /* descriptors from FD_PRELOADS on */
  u64 sandbox;
  u64 input_arg, input_offset; /* where argv has the name of the input file, if input_arg is not 0 */
  u64 filter_flags; /* if not 0, server_filter has a guard, and applies from the start */
  u64 memory_limit, file_limit, open_limit, resident_limit_kb;
  /* Set after start-up. */
  u64 module_count;
  struct { u64 address, size, offset; } modules[MAX_MODULES]; /* counters, and their pages' place in the file */
  u64 trap_count;
  struct trap traps[MAX_TRAPS];
  u64 server_filter_size, server_filter[MAX_FILTER];
  u64 child_filter_size, child_filter[MAX_FILTER];
  u64 snapshot_filter_size, snapshot_filter[MAX_FILTER];
  u64 open_files; /* a bit for each of the target's descriptors */
  /* Set when there is a child to restore. The regions are in order, and leave nothing out. */
  u64 region_count;
  struct region regions[MAX_REGIONS];
};
enum { CONTROL_SIZE = 11 * PAGE };
_Static_assert(sizeof(struct control) <= CONTROL_SIZE, "control outgrew its pages");

#define FILTER_OWN_PID 0x7fedcba9u /* stands for the child's pid in child_filter */
#define FILTER_INPUT_LOW 0x7fedcbaau /* these stand for the address of that name in server_filter */
#define FILTER_INPUT_HIGH 0x7fedcbabu

enum exit_kind {
  FRAME_LEFT = 1,    /* abandoned at a call */
  FRAME_INTERRUPTED, /* abandoned at an instruction */
  FRAME_LANDED,      /* an exception entered one of its handlers or cleanups */
  FRAME_PASSED_ON,   /* its cleanup let the exception go on */
  FRAME_RESUMED,     /* setjmp returned here again */
};

enum ending { ENDED_UNSEEN, ENDED_RETURN, ENDED_EXIT, ENDED_SIGNAL, ENDED_UNCONFINED };

/* base + index * scale + offset, or what memory holds there. Registers are numbered from 1. */
struct operand { u64 offset; uint8_t base, index, scale, in_memory; };

/* An instruction that changes counters or, if size is not 0, compares operands of that size.
 * A forced comparison finds them equal whatever they are. */
struct watch { u64 pc, counter, width, hits; struct operand operands[2]; uint8_t size, forced; };

/* What a child reports. Its target can corrupt all of it. */
struct journal {
  u64 ending, signal;
  u64 marks, clock_reads; /* both include those of start-up */
  u64 exit_count, trace_size, log_size;
  u64 trace[MAX_TRACE]; /* the innermost frames at the end */
  struct exit { u64 pc, callee, kind, times; } exits[MAX_EXITS];
  struct watch watches[MAX_WATCHES]; /* by pc */
  u64 log[LOG_WORDS];
  uint8_t input[];
};

enum way {
  WAY_FORK,          /* run the input in a new child */
  WAY_START,         /* start a child to reuse; the reply's detail is its pid */
  WAY_TAKE,          /* take its snapshot */
  WAY_REUSE,         /* restore it and run the input */
  WAY_REUSE_GUARDED, /* the same, after the guard has written to its memory */
};
struct request { u64 input_size, watch_count, way; uint8_t pinned; /* the child is kept to one core */ };

/* What became of the child that is reused. If it was refused, there is no result. */
enum fate { FATE_KEPT, FATE_ENDED, FATE_REFUSED };
enum cause {
  CAUSE_NONE,
  CAUSE_CALL,   /* the system call in detail cannot be undone */
  CAUSE_CALLS,  /* there were too many that can */
  CAUSE_SIGNAL,
  CAUSE_MEMORY,
  CAUSE_FAILED, /* the server's own system call in detail has failed */
  CAUSE_CORES,  /* the run is pinned, and has asked which cores it may use */
};
struct reply { u64 status, max_rss_kb, fate, cause, detail; };

extern struct journal *journal; /* null outside a run */

/* determinism.c */
void determinism_prepare(void);
void determinism_begin(int reused);

/* exits.c */
struct frame { u64 pc, sp, callee; int interrupted; };
extern PER_THREAD int thread_slot;
void mark(u64 marks);
void exits_prepare(void);
void exits_begin(void *stack_base, int reused);
void exits_end(enum ending ending);
u64 cpu_time(clockid_t id);
void walk_stack(int (*visit)(const struct frame *, void *), void *arg);

/* snapshot.c */
int snapshot_prepare(struct control *shared);
long snapshot_begin(void);
u64 snapshot_await(u64 open_files);
void snapshot_leave(void);
void snapshot_end(void);
struct reply snapshot_adopt(pid_t child);
struct reply snapshot_take(void);
struct reply snapshot_run(struct request request);

/* traps.c */
void traps_add(struct trap trap);
int traps_signal(ucontext_t *context);

/* watch.c */
void poke_code(u64 pc, uint8_t byte);
void watch_begin(u64 count);
int watch_signal(ucontext_t *context);
void watch_abandoned(const struct frame *frame);

/* Unlike libc's functions, this is safe from the target's and sanitizers' overrides. */
static inline long raw_syscall6(long number, long a, long b, long c, long d, long e, long f) {
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
  return number;
}

static inline long raw_syscall(long number, long a, long b, long c, long d) { return raw_syscall6(number, a, b, c, d, 0, 0); }

/* Sanitizers check memcpy, and would object to the gaps between variables. */
static inline void *copy_pages(void *to, const void *from, size_t size) {
  void *next = to;
  __asm__ volatile("rep movsb" : "+D"(next), "+S"(from), "+c"(size) : : "memory");
  return to;
}

static inline void zero_bytes(void *to, size_t size) { __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(0) : "memory"); }

static inline pid_t own_pid(void) { return (pid_t)raw_syscall(SYS_getpid, 0, 0, 0, 0); }

__attribute__((noreturn)) static inline void raw_exit(int status) {
  for (;;) raw_syscall(SYS_exit_group, status, 0, 0, 0);
}

#endif
