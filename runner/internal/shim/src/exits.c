/* Notes the stack frames that a run abandons, by longjmp, exception, exit or
 * signal. Their derived counts are wrong until llvmcov settles them. */
#include "shim.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <threads.h>
#include <time.h>
#include <unwind.h>

enum { MAX_THREADS = 256, SIGNAL_STACK = 128 << 10, BUCKETS = 2 * MAX_EXITS };

/* libgcc's unwinder, loaded privately so that it overrides nothing in the target. */
static struct {
  __typeof__(_Unwind_Backtrace) *backtrace;
  __typeof__(_Unwind_GetIPInfo) *ip;
  __typeof__(_Unwind_GetCFA) *cfa;
  __typeof__(_Unwind_GetRegionStart) *start;
  __typeof__(_Unwind_SetIP) *set_ip;
  u64 resume;
} unwinder;

static PER_THREAD u64 stack_base;
static PER_THREAD volatile int recording;
static PER_THREAD int unwinding_out; /* in pthread_exit, which has noted all frames */
PER_THREAD int thread_slot;

/* Slot 0 is the main thread. A slot is 0 if free and -1 while its thread starts.
 * A thread that has finished may still be running destructors. */
static struct thread { int tid, finished; void *(*run)(void *), *arg; } threads[MAX_THREADS];
static int threaded, ending_run, threads_stopped, journal_locked;
static pid_t run_pid;
static uint16_t buckets[BUCKETS]; /* 1 + an index into journal->exits */
static u64 startup_marks;

void mark(u64 marks) { __atomic_or_fetch(journal ? &journal->marks : &startup_marks, marks, __ATOMIC_SEQ_CST); }

struct walk { int (*visit)(const struct frame *, void *); void *arg; u64 callee; };

static _Unwind_Reason_Code step(struct _Unwind_Context *context, void *arg) {
  struct walk *walk = arg;
  struct frame frame = {.sp = unwinder.cfa(context), .callee = walk->callee};
  frame.pc = unwinder.ip(context, &frame.interrupted);
  frame.pc -= !frame.interrupted; /* from the return address back into the call */
  walk->callee = unwinder.start(context);
  return walk->visit(&frame, walk->arg) ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* Visits frames from the innermost outwards, while visit returns true. */
void walk_stack(int (*visit)(const struct frame *, void *), void *arg) {
  struct walk walk = {visit, arg, 0};
  if (unwinder.backtrace) unwinder.backtrace(step, &walk);
}

static void note(u64 pc, u64 callee, enum exit_kind kind) {
  for (u64 at = (pc ^ callee << 7 ^ kind) * 0x9e3779b97f4a7c15u >> 40;; at++) {
    uint16_t *bucket = &buckets[at % BUCKETS];
    if (!*bucket) {
      if (journal->exit_count >= MAX_EXITS) {
        mark(MARK_LOST);
        return;
      }
      journal->exits[journal->exit_count] = (struct exit){pc, callee, kind, 0};
      *bucket = (uint16_t)++journal->exit_count;
    }
    struct exit *exit = &journal->exits[*bucket - 1];
    if (exit->pc == pc && exit->callee == callee && exit->kind == kind) {
      exit->times++;
      return;
    }
  }
}

#define NO_LIMIT UINT64_MAX

struct unwinding { u64 limit; int by_exception, trace, on_its_stack, complete; };

static int abandon(const struct frame *frame, void *arg) {
  struct unwinding *u = arg;
  /* A signal handler or a fiber may have a stack of its own, above the limit. */
  u->on_its_stack |= frame->sp <= u->limit;
  u->complete = u->on_its_stack && frame->sp >= u->limit;
  if (u->complete && frame->sp > u->limit) return 0;
  enum exit_kind kind = frame->interrupted ? FRAME_INTERRUPTED : FRAME_LEFT;
  if (frame->callee == unwinder.resume) kind = FRAME_PASSED_ON;
  else if (u->by_exception && u->complete) kind = FRAME_LANDED;
  note(frame->pc, frame->callee, kind);
  watch_abandoned(frame);
  if (u->trace && journal->trace_size < MAX_TRACE) journal->trace[journal->trace_size++] = frame->pc;
  return !u->complete;
}

/* Notes the frames whose stack pointers are at or below a limit. */
static void abandon_frames(struct unwinding u, u64 resume_pc) {
  if (recording) { /* a signal handler broke in */
    mark(MARK_LOST);
    return;
  }
  recording = 1;
  while (__atomic_exchange_n(&journal_locked, 1, __ATOMIC_ACQUIRE)) sched_yield();
  walk_stack(abandon, &u);
  if (!u.complete && u.limit != NO_LIMIT) mark(MARK_LOST);
  if (resume_pc) note(resume_pc - 1, 0, FRAME_RESUMED);
  __atomic_store_n(&journal_locked, 0, __ATOMIC_RELEASE);
  recording = 0;
}

/* A thread that has finished has no base, and only destructors on its stack. */
static void abandon_thread(int trace) {
  abandon_frames((struct unwinding){.limit = stack_base ? stack_base : NO_LIMIT, .trace = trace}, 0);
}

static int signal_thread(int tid, int number) { return raw_syscall(SYS_tgkill, own_pid(), tid, number, 0) == 0; }

static int is_finishing(struct thread *t) {
  return t != threads && __atomic_load_n(&t->finished, __ATOMIC_SEQ_CST) && signal_thread(t->tid, 0);
}

/* Has every other thread note its frames and stand still, or run to its end. */
static void stop_threads(void) {
  int expected = 0, waits = 0;
  for (struct thread *t = threads; t < threads + MAX_THREADS; t++) {
    int tid = __atomic_load_n(&t->tid, __ATOMIC_SEQ_CST);
    if (tid <= 0 || t == threads + thread_slot || __atomic_load_n(&t->finished, __ATOMIC_SEQ_CST)) continue;
    if (signal_thread(tid, SIG_STOP_RUN)) expected++;
    else if (!__atomic_load_n(&t->finished, __ATOMIC_SEQ_CST)) mark(MARK_LOST); /* it left by a raw system call */
  }
  for (struct thread *t = threads; t < threads + MAX_THREADS; t++) {
    while (__atomic_load_n(&threads_stopped, __ATOMIC_SEQ_CST) < expected || (t != threads + thread_slot && is_finishing(t))) {
      if (++waits == 2000) {
        mark(MARK_LOST);
        return;
      }
      nanosleep(&(struct timespec){0, 100000}, NULL);
    }
  }
}

u64 cpu_time(clockid_t id) {
  struct timespec spent = {0};
  raw_syscall(SYS_clock_gettime, id, (long)&spent, 0, 0);
  return (u64)spent.tv_sec * 1000000000 + (u64)spent.tv_nsec;
}

static int single_threaded; /* a restored child is refused at its first try to start a thread */

/* Timers and raw system calls start threads that no override sees. Their time shows. */
static int had_other_threads(void) {
  u64 all = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
  return all > cpu_time(CLOCK_THREAD_CPUTIME_ID);
}

void exits_end(enum ending ending) {
  if (!journal) return;
  if (own_pid() != run_pid) { /* forked behind the C library's back, so it has counted too */
    mark(MARK_JUMPED | MARK_THREADS);
    return;
  }
  int ender = __sync_val_compare_and_swap(&ending_run, 0, thread_slot + 1);
  if (ender == thread_slot + 1) mark(MARK_LOST); /* an exit handler leaves in its turn */
  if (ender) return;
  if (ending != ENDED_RETURN) abandon_thread(1);
  if (threaded) stop_threads();
  else if (!single_threaded && had_other_threads()) mark(MARK_LOST | MARK_THREADS);
  journal->ending = ending;
}

static void on_signal(int number, siginfo_t *info, void *arg) {
  ucontext_t *context = arg;
  if (number == SIGTRAP && ((journal && watch_signal(context)) || traps_signal(context))) return;
  if (!journal) {
    signal(number, SIG_DFL);
    raise(number);
    return;
  }
  if (number == SIG_STOP_RUN && recording) return; /* it is sent again */
  int ender = __atomic_load_n(&ending_run, __ATOMIC_SEQ_CST);
  if (ender && ender != thread_slot + 1 && !journal->ending) {
    abandon_thread(0);
    __atomic_add_fetch(&threads_stopped, 1, __ATOMIC_SEQ_CST);
    for (;;) pause();
  }
  journal->signal = (u64)number;
  greg_t *regs = context->uc_mcontext.gregs;
  if (number == SIGSEGV && (greg_t)info->si_addr == regs[REG_RIP]) { /* a call through a bad pointer: undo it */
    regs[REG_RIP] = *(greg_t *)regs[REG_RSP] - 1;
    regs[REG_RSP] += 8;
  }
  if (ender) mark(MARK_LOST);
  exits_end(ENDED_SIGNAL);
  raw_exit(128 + number);
}

static int skip_frame(const struct frame *frame, void *arg) { return 1; }

/* Runs before the target's own set-up, so that handlers which it installs win. */
void exits_prepare(void) {
  void *libgcc = dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!libgcc) {
    static const char message[] = "libgcc_s.so.1 is missing (install the package libgcc-s1)\n";
    raw_syscall(SYS_write, STDERR_FILENO, (long)message, sizeof message - 1, 0);
    raw_exit(127);
  }
  unwinder.backtrace = dlsym(libgcc, "_Unwind_Backtrace");
  unwinder.ip = dlsym(libgcc, "_Unwind_GetIPInfo");
  unwinder.cfa = dlsym(libgcc, "_Unwind_GetCFA");
  unwinder.start = dlsym(libgcc, "_Unwind_GetRegionStart");
  unwinder.set_ip = dlsym(libgcc, "_Unwind_SetIP");
  unwinder.resume = (u64)dlsym(libgcc, "_Unwind_Resume");
  walk_stack(skip_frame, NULL); /* so that no child pays for the unwinder's set-up */

  void *stack = mmap(NULL, SIGNAL_STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIGNAL_STACK}, NULL);
  struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
  sigaddset(&action.sa_mask, SIG_STOP_RUN);
  const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS, SIGPIPE, SIG_STOP_RUN};
  for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) NEXT(sigaction)(fatal[i], &action, NULL);
}

void exits_begin(void *base, int reused) {
  single_threaded = reused;
  stack_base = (u64)base;
  run_pid = own_pid();
  mark(startup_marks);
}

/* glibc scrambles the stack and instruction pointers in a jmp_buf. */
static u64 unscramble(u64 word) {
  u64 guard;
  __asm__("mov %%fs:0x30, %0" : "=r"(guard));
  return (word >> 17 | word << 47) ^ guard;
}

#define OVERRIDE_LONGJMP(name)                                                                \
  EXPORT void name(struct __jmp_buf_tag env[1], int value) {                                  \
    enum { SAVED_SP = 6, SAVED_PC = 7 };                                                      \
    __typeof__(&name) jump = NEXT(name);                                                      \
    if (journal)                                                                              \
      abandon_frames((struct unwinding){.limit = unscramble((u64)env->__jmpbuf[SAVED_SP])},   \
                     unscramble((u64)env->__jmpbuf[SAVED_PC]));                               \
    jump(env, value);                                                                         \
    __builtin_unreachable();                                                                  \
  }
OVERRIDE_LONGJMP(longjmp)
OVERRIDE_LONGJMP(_longjmp)
OVERRIDE_LONGJMP(siglongjmp)
OVERRIDE_LONGJMP(__longjmp_chk)

/* A language runtime calls this to aim an exception at a handler or a cleanup,
 * while the frames below are still on the stack. */
EXPORT void _Unwind_SetIP(struct _Unwind_Context *context, _Unwind_Ptr pc) {
  __typeof__(&_Unwind_SetIP) next = NEXT(_Unwind_SetIP);
  if (!next) next = unwinder.set_ip;
  if (journal && next != unwinder.set_ip) mark(MARK_LOST); /* another unwinder's context */
  else if (journal && !unwinding_out) abandon_frames((struct unwinding){.limit = unwinder.cfa(context), .by_exception = 1}, 0);
  next(context, pc);
}

/* Frames that wait on another stack cannot be found. Those of start-up go on
 * in a run without having been entered in it. */
static void switching_context(void) {
  static int in_startup;
  if (journal) mark(in_startup ? MARK_JUMPED : MARK_LOST);
  else in_startup = 1;
}

EXPORT int swapcontext(ucontext_t *from, const ucontext_t *to) {
  switching_context();
  return NEXT(swapcontext)(from, to);
}

EXPORT int setcontext(const ucontext_t *to) {
  switching_context();
  return NEXT(setcontext)(to);
}

/* A child that shared the counters would count as the run, and return twice. */
EXPORT pid_t vfork(void) { return fork(); }

EXPORT int clone(int (*run)(void *), void *stack, int flags, void *arg, ...) {
  va_list list;
  va_start(list, arg);
  void *parent_tid = va_arg(list, void *), *tls = va_arg(list, void *), *child_tid = va_arg(list, void *);
  va_end(list);
  if (journal) mark(MARK_JUMPED | MARK_THREADS);
  return NEXT(clone)(run, stack, flags, arg, parent_tid, tls, child_tid);
}

/* This runs last in exit, whoever called that, with the callers still on the stack. */
__attribute__((destructor)) static void at_exit(void) { exits_end(ENDED_EXIT); }

EXPORT void _exit(int status) {
  exits_end(ENDED_EXIT);
  raw_exit(status);
}

EXPORT void _Exit(int status) { _exit(status); }

EXPORT void quick_exit(int status) {
  exits_end(ENDED_EXIT);
  NEXT(quick_exit)(status);
  __builtin_unreachable();
}

static void leave_thread(void) {
  stack_base = 0;
  __atomic_store_n(&threads[thread_slot].finished, 1, __ATOMIC_SEQ_CST);
}

static void *run_thread(void *arg) {
  struct thread *self = arg;
  thread_slot = (int)(self - threads);
  stack_base = (u64)__builtin_frame_address(0);
  __atomic_store_n(&self->tid, (int)raw_syscall(SYS_gettid, 0, 0, 0, 0), __ATOMIC_SEQ_CST);
  while (__atomic_load_n(&ending_run, __ATOMIC_SEQ_CST)) pause(); /* too late to be stopped with the others */
  void *result = self->run(self->arg);
  leave_thread();
  return result;
}

EXPORT int pthread_create(pthread_t *id, const pthread_attr_t *attr, void *(*run)(void *), void *arg) {
  if (!journal) return NEXT(pthread_create)(id, attr, run, arg);
  if (!threaded++) threads[0].tid = own_pid();
  mark(MARK_THREADS);
  for (struct thread *t = threads + 1; t < threads + MAX_THREADS; t++) {
    int tid = __atomic_load_n(&t->tid, __ATOMIC_SEQ_CST);
    int vacant = tid == 0 || (tid > 0 && __atomic_load_n(&t->finished, __ATOMIC_SEQ_CST) && !signal_thread(tid, 0));
    if (!vacant || !__sync_bool_compare_and_swap(&t->tid, tid, -1)) continue;
    t->finished = 0;
    t->run = run;
    t->arg = arg;
    int error = NEXT(pthread_create)(id, attr, run_thread, t);
    if (error) t->tid = 0;
    return error;
  }
  return EAGAIN;
}

EXPORT void pthread_exit(void *result) {
  if (journal) {
    abandon_thread(0);
    leave_thread();
    unwinding_out = 1;
  }
  NEXT(pthread_exit)(result);
  __builtin_unreachable();
}

/* glibc's C11 threads are its POSIX threads, but do not go through these overrides. */
EXPORT int thrd_create(thrd_t *id, thrd_start_t run, void *arg) {
  return pthread_create(id, NULL, (void *(*)(void *))(void (*)(void))run, arg) ? thrd_error : thrd_success;
}

EXPORT void thrd_exit(int result) { pthread_exit((void *)(intptr_t)result); }

EXPORT int pthread_cancel(pthread_t id) {
  if (journal) mark(MARK_LOST);
  return NEXT(pthread_cancel)(id);
}
