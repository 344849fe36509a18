/* Notes the stack frames that a run abandons, by longjmp, exception, exit or
 * signal. Their derived counts are wrong until llvmcov settles them. */
#include "shim.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdlib.h>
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
static PER_THREAD int thread_slot;

/* Slot 0 is the main thread. A slot is 0 if free and -1 while its thread starts. */
static struct thread { int tid; void *(*run)(void *), *arg; } threads[MAX_THREADS];
static int threaded, ending_run, threads_stopped, journal_locked;
static uint16_t buckets[BUCKETS]; /* 1 + an index into journal->exits */
static struct { u64 pc; uint8_t byte; } traps[MAX_TRAPS];
static int trap_count;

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
        journal->lost = 1;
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

struct unwinding { u64 limit; int by_exception, trace, complete; };

static int abandon(const struct frame *frame, void *arg) {
  struct unwinding *u = arg;
  u->complete = frame->sp >= u->limit;
  if (frame->sp > u->limit) return 0;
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
    journal->lost = 1;
    return;
  }
  recording = 1;
  while (__atomic_exchange_n(&journal_locked, 1, __ATOMIC_ACQUIRE)) sched_yield();
  walk_stack(abandon, &u);
  if (!u.complete) journal->lost = 1;
  if (resume_pc) note(resume_pc - 1, 0, FRAME_RESUMED);
  __atomic_store_n(&journal_locked, 0, __ATOMIC_RELEASE);
  recording = 0;
}

static void abandon_thread(int trace) {
  if (stack_base) abandon_frames((struct unwinding){.limit = stack_base, .trace = trace}, 0);
}

/* Has every other thread note its frames and stand still. */
static void stop_threads(void) {
  int expected = 0;
  for (int i = 0; threaded && i < MAX_THREADS; i++) {
    int tid = __atomic_load_n(&threads[i].tid, __ATOMIC_SEQ_CST);
    if (tid > 0 && i != thread_slot) expected += raw_syscall(SYS_tgkill, own_pid(), tid, SIG_STOP_RUN, 0) == 0;
  }
  for (int waits = 0; __atomic_load_n(&threads_stopped, __ATOMIC_SEQ_CST) < expected; waits++) {
    if (waits == 2000) {
      journal->lost = 1;
      return;
    }
    nanosleep(&(struct timespec){0, 100000}, NULL);
  }
}

void exits_end(enum ending ending) {
  if (!journal || __atomic_exchange_n(&ending_run, thread_slot + 1, __ATOMIC_SEQ_CST)) return;
  if (ending != ENDED_RETURN) abandon_thread(1);
  stop_threads();
  journal->ending = ending;
}

static int leave_trap(ucontext_t *context) {
  greg_t *pc = &context->uc_mcontext.gregs[REG_RIP];
  for (int i = 0; i < trap_count; i++) {
    if (traps[i].pc != (u64)*pc - 1) continue;
    poke_code((u64)--*pc, traps[i].byte);
    journal->lost = 1;
    return 1;
  }
  return 0;
}

static void on_signal(int number, siginfo_t *info, void *arg) {
  ucontext_t *context = arg;
  if (!journal) {
    signal(number, SIG_DFL);
    raise(number);
    return;
  }
  if (number == SIGTRAP && (watch_signal(context) || leave_trap(context))) return;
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
  if (ender) journal->lost = 1;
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
  for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) sigaction(fatal[i], &action, NULL);
}

/* Arranges that a run which gets to pc counts as having lost frames. */
void exits_trap(u64 pc) {
  traps[trap_count].pc = pc;
  traps[trap_count++].byte = *(uint8_t *)pc;
  poke_code(pc, 0xcc);
}

void exits_begin(void *base) { stack_base = (u64)base; }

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
  if (journal && next != unwinder.set_ip) journal->lost = 1; /* another unwinder's context */
  else if (journal && stack_base) abandon_frames((struct unwinding){.limit = unwinder.cfa(context), .by_exception = 1}, 0);
  next(context, pc);
}

/* Frames that wait on another stack cannot be found. */
EXPORT int swapcontext(ucontext_t *from, const ucontext_t *to) {
  if (journal) journal->lost = 1;
  return NEXT(swapcontext)(from, to);
}

EXPORT int setcontext(const ucontext_t *to) {
  if (journal) journal->lost = 1;
  return NEXT(setcontext)(to);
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
  __atomic_store_n(&threads[thread_slot].tid, 0, __ATOMIC_SEQ_CST);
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
  for (struct thread *t = threads + 1; t < threads + MAX_THREADS; t++) {
    if (!__sync_bool_compare_and_swap(&t->tid, 0, -1)) continue;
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
  }
  NEXT(pthread_exit)(result);
  __builtin_unreachable();
}

EXPORT int pthread_cancel(pthread_t id) {
  if (journal) journal->lost = 1;
  return NEXT(pthread_cancel)(id);
}
