/* Ways to leave work() before its condition that no override of longjmp or exit
 * sees. The first byte of an input picks one, and the second decides the condition. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

static volatile int sink, stuck;
static char way, key, stack[1 << 16] __attribute__((aligned(16)));
static void *builtin_buffer[5], *saved_sp;
static sigjmp_buf on_error;
static ucontext_t back, fiber, recovery;

/* call_saving(f) calls f, and leave_to(sp) returns from that at once. */
void call_saving(void (*f)(void), void **sp), leave_to(void *sp);
#define RESTORE "pop %%rax; pop %%r15; pop %%r14; pop %%r13; pop %%r12; pop %%rbp; pop %%rbx; ret"
__asm__(".text\n"
        "call_saving: push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15; push %rax;"
        "mov %rsp, (%rsi); call *%rdi; jmp 1f\n"
        "leave_to: mov %rdi, %rsp\n"
        "1: pop %rax; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret");

__attribute__((noinline)) static void leave_inline(void *sp) { __asm__ volatile("mov %0, %%rsp;" RESTORE : : "r"(sp) : "memory"); }

__attribute__((noinline)) static void use(volatile char *a, volatile char *b) { *a = *b = 1; }

/* This sets the stack pointer too, but stays in its frame. */
__attribute__((noinline)) static void arrays(int n) {
  _Alignas(64) char aligned[64];
  for (int i = 1; i < n; i++) {
    char varying[i];
    use(varying, aligned);
  }
}

__attribute__((noinline)) static void leave(void) {
  if (way == 'B' || way == 'M' || way == 'K') __builtin_longjmp(builtin_buffer, 1);
  if (way == 'S') leave_to(saved_sp);
  if (way == 'I') leave_inline(saved_sp);
  if (way == 'X') __asm__ volatile("syscall" : : "a"(SYS_exit_group), "D"(0) : "memory");
  if (way == 'T') syscall(SYS_exit, 0);
  if (way == 'H' || way == 'A') *(volatile int *)0 = 0;
  if (way == 'U') swapcontext(&fiber, &back);
  if (way == 'L') siglongjmp(on_error, 1);
  if (way == 'V') execl("/bin/true", "true", (char *)0), _exit(0);
  while (way == 'C' || way == 'D' || way == 'R') stuck = 1;
  if (way == 'a') arrays(key);
}

/* Only 'L' goes round again, so that one call is cut several times. */
__attribute__((noinline)) static void work(void) {
  for (volatile int round = 0; round < (way == 'L' ? 3 : 1); round++) {
    if (sigsetjmp(on_error, 1) == 0) {
      leave();
      if (key != 'k') sink = 1;
    }
  }
}

static void *posix_thread(void *arg) { return work(), arg; }
static int plain_thread(void *arg) { return work(), 0; }
static void destructor(void *arg) { work(); }
static void idle(void) {}

static void *thread_with_destructor(void *arg) {
  pthread_key_t slot;
  pthread_key_create(&slot, destructor);
  pthread_setspecific(slot, &slot);
  return arg;
}

static void on_fault(int number, siginfo_t *info, void *context) {
  if (way == 'A') siglongjmp(on_error, 1);
  greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;
  for (int i = REG_R8; i <= REG_RIP; i++) regs[i] = recovery.uc_mcontext.gregs[i];
}

static void on_trap(int number) { abort(); }

static void run_fiber(void (*f)(void)) {
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  fiber.uc_link = &back;
  makecontext(&fiber, f, 0);
  swapcontext(&back, &fiber);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  pthread_t thread;
  sigset_t all;
  char high_stack[1 << 16];
  if (size != 2) return 0;
  way = data[0], key = data[1];
  if (way == 'M') sigfillset(&all), sigprocmask(SIG_BLOCK, &all, NULL);
  if (way == 'K') signal(SIGTRAP, on_trap);
  if (way == 'A') sigaltstack(&(stack_t){.ss_sp = high_stack, .ss_size = sizeof high_stack}, NULL);
  if (way == 'A' || way == 'H') sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
  if (way == 'L') run_fiber(idle);
  switch (way) {
  case 'S': case 'I': call_saving(work, &saved_sp); return 0;
  case 'U': case 'u': run_fiber(work); return 0;
  case 'T': pthread_create(&thread, NULL, posix_thread, NULL); return pthread_join(thread, NULL);
  case 'C': thrd_create(&thread, plain_thread, NULL); break;
  case 'D': pthread_create(&thread, NULL, thread_with_destructor, NULL); break;
  case 'R': clone(plain_thread, stack + sizeof stack, CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD, NULL); break;
  case 'V': if (vfork() == 0) work(); return wait(NULL) < 0;
  case 'H': getcontext(&recovery); if (!stuck++) work(); return 0;
  default: if (!__builtin_setjmp(builtin_buffer)) work(); return 0;
  }
  while (!stuck) sched_yield();
  return 0;
}
