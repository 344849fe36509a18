/* Notices what no override can: an instruction that moves to another stack or
 * draws a random number, and a signal handler that returns to another place.
 * Each such instruction is a breakpoint until a run first gets to it. */
#include "shim.h"

#include <pthread.h>

static struct armed_trap { struct trap trap; uint8_t byte; } traps[MAX_TRAPS];
static int trap_count;
static int sigtrap_taken; /* by the target, so that a breakpoint would look like its own crash */

static void spring(struct armed_trap *t) {
  poke_code(t->trap.pc, t->byte);
  mark(t->trap.marks);
}

/* Arranges that a run which gets to an instruction has the trap's marks. */
void traps_add(struct trap trap) {
  if (sigtrap_taken) {
    mark(trap.marks);
    return;
  }
  traps[trap_count++] = (struct armed_trap){trap, *(uint8_t *)trap.pc};
  poke_code(trap.pc, BREAKPOINT);
  raw_syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, (long)&(u64){1 << (SIGTRAP - 1)}, 0, sizeof(u64));
}

/* Handles SIGTRAP, and returns whether a trap caused it. */
int traps_signal(ucontext_t *context) {
  greg_t *pc = &context->uc_mcontext.gregs[REG_RIP];
  for (int i = 0; i < trap_count; i++) {
    if (traps[i].trap.pc != (u64)*pc - 1) continue;
    --*pc;
    /* The next switch may start from a stack that is too small for a signal. */
    for (int k = 0; k < trap_count; k++)
      if (traps[k].trap.marks == traps[i].trap.marks) spring(&traps[k]);
    return 1;
  }
  return 0;
}

static void handler_changes(int number) {
  if (number != SIGTRAP) return;
  sigtrap_taken = 1;
  for (int i = 0; i < trap_count; i++) spring(&traps[i]);
}

static void (*handlers[NSIG])(int, siginfo_t *, void *);

static void run_handler(int number, siginfo_t *info, void *context) {
  greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs, pc = regs[REG_RIP], sp = regs[REG_RSP];
  handlers[number](number, info, context);
  if (regs[REG_RIP] != pc || regs[REG_RSP] != sp) mark(MARK_JUMPED);
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  if (number <= 0 || number >= NSIG) return NEXT(sigaction)(number, action, old);
  __typeof__(*handlers) previous = handlers[number];
  struct sigaction wrapped;
  if (action) {
    handler_changes(number);
    wrapped = *action;
    sigdelset(&wrapped.sa_mask, SIGTRAP);
    if (action->sa_flags & SA_SIGINFO && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN &&
        action->sa_sigaction != run_handler) {
      handlers[number] = action->sa_sigaction;
      wrapped.sa_sigaction = run_handler;
    }
  }
  int result = NEXT(sigaction)(number, action ? &wrapped : NULL, old);
  if (result == 0 && old && old->sa_sigaction == run_handler) old->sa_sigaction = previous;
  return result;
}

#define OVERRIDE_SIGNAL(name)                                \
  EXPORT sighandler_t name(int number, sighandler_t handler) { \
    handler_changes(number);                                 \
    return NEXT(name)(number, handler);                      \
  }
OVERRIDE_SIGNAL(signal)
OVERRIDE_SIGNAL(__sysv_signal)

/* A breakpoint kills a thread that has blocked SIGTRAP. */
#define OVERRIDE_SIGMASK(name)                                      \
  EXPORT int name(int how, const sigset_t *set, sigset_t *old) {    \
    if (!set || !trap_count) return NEXT(name)(how, set, old);      \
    sigset_t others = *set;                                         \
    sigdelset(&others, SIGTRAP);                                    \
    return NEXT(name)(how, &others, old);                           \
  }
OVERRIDE_SIGMASK(sigprocmask)
OVERRIDE_SIGMASK(pthread_sigmask)
