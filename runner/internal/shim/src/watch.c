/* Records the call stack whenever a watched instruction changes a counter. The
 * instruction is replaced by a breakpoint and then single-stepped, which needs
 * neither ptrace nor debug registers and allows any number of watches in a run.
 *
 * A log record is: counter address, change, stack pointer, depth, and that many
 * program counters. A change of 0 says that later changes of the counter go
 * unseen; an address of 0 says that the frame at the stack pointer is abandoned.
 * The record of a watched comparison is: its address, its two operands, and 0. */
#include "shim.h"

enum { TRAP_FLAG = 0x100, ZERO_FLAG = 0x40, ORDER_FLAGS = 0x881 /* carry, sign, overflow */ };
enum { HEAD_WORDS = 4, MAX_WIDTH = 8, MAX_IDLE_HITS = 1024 };

static u64 watch_count;
static struct watch_state { uint8_t byte; uint16_t idle_hits; } *states;
static int first_thread; /* 1 + the slot of the first to get to a watch */
static PER_THREAD struct watch *stepping;
static PER_THREAD u64 before[MAX_WIDTH];

void poke_code(u64 pc, uint8_t byte) {
  static PER_THREAD u64 writable_page;
  if (pc / PAGE != writable_page) {
    writable_page = pc / PAGE;
    raw_syscall(SYS_mprotect, (long)(writable_page * PAGE), PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, 0);
  }
  *(volatile uint8_t *)pc = byte;
}

void watch_begin(u64 count) {
  if (!count) return;
  states = mmap(NULL, count * sizeof *states, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (states == MAP_FAILED) return;
  watch_count = count;
  for (u64 i = 0; i < count; i++) {
    states[i].byte = *(uint8_t *)journal->watches[i].pc;
    poke_code(journal->watches[i].pc, BREAKPOINT);
  }
}

static void append(const u64 *record) {
  u64 size = HEAD_WORDS + record[3], at = __atomic_fetch_add(&journal->log_size, size, __ATOMIC_SEQ_CST);
  for (u64 i = 0; i < size && at + i < LOG_WORDS; i++) journal->log[at + i] = record[i];
}

void watch_abandoned(const struct frame *frame) {
  if (watch_count) append((u64[]){0, 0, frame->sp, 1, frame->pc});
}

static int add_frame(const struct frame *frame, void *arg) {
  u64 *record = arg;
  if (record[3] == 0 && !frame->interrupted) return 1; /* the signal handler's own frames */
  if (record[3] == 0) record[2] = frame->sp;
  record[HEAD_WORDS + record[3]++] = frame->pc;
  return record[3] < MAX_DEPTH;
}

static void finish_step(struct watch *watch) {
  u64 record[HEAD_WORDS + MAX_DEPTH];
  record[3] = 0;
  for (u64 i = 0; i < watch->width && i < MAX_WIDTH; i++) {
    record[0] = watch->counter + 8 * i;
    record[1] = *(u64 *)record[0] - before[i];
    if (!record[1]) continue;
    if (!record[3]) walk_stack(add_frame, record);
    record[HEAD_WORDS] = watch->pc;
    append(record);
  }
  /* Branch-free code adds 0 when the condition does not hold. */
  if (record[3] ? --watch->hits > 0 : ++states[watch - journal->watches].idle_hits < MAX_IDLE_HITS) {
    *(volatile uint8_t *)watch->pc = BREAKPOINT;
    return;
  }
  for (u64 i = 0; i < watch->width; i++) append((u64[]){watch->counter + 8 * i, 0, 0, 0});
}

static u64 operand_value(const struct operand *operand, int size, const greg_t *regs) {
  static const uint8_t places[] = {0,      REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                   REG_R8, REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  u64 sum = operand->offset, loaded = 0;
  if (operand->base) sum += (u64)regs[places[operand->base]];
  if (operand->index) sum += (u64)regs[places[operand->index]] * operand->scale;
  if (!operand->in_memory) return sum;
  while (size--) loaded = loaded << 8 | ((volatile uint8_t *)sum)[size];
  return loaded;
}

/* A comparison changes only flags, and once it has run its operands are known to be readable. */
static void finish_comparison(struct watch *watch, greg_t *regs) {
  append((u64[]){watch->pc, operand_value(&watch->operands[0], watch->size, regs),
                 operand_value(&watch->operands[1], watch->size, regs), 0});
  if (watch->forced) regs[REG_EFL] = (regs[REG_EFL] & ~ORDER_FLAGS) | ZERO_FLAG;
  if (--watch->hits > 0) *(volatile uint8_t *)watch->pc = BREAKPOINT;
}

/* Handles SIGTRAP, and returns whether a watch caused it. */
int watch_signal(ucontext_t *context) {
  greg_t *regs = context->uc_mcontext.gregs;
  if (stepping) {
    regs[REG_EFL] &= ~TRAP_FLAG;
    if (stepping->size) finish_comparison(stepping, regs);
    else finish_step(stepping);
    stepping = NULL;
    return 1;
  }
  u64 pc = (u64)regs[REG_RIP] - 1, lo = 0, hi = watch_count;
  while (lo < hi) {
    u64 middle = (lo + hi) / 2;
    if (journal->watches[middle].pc < pc) lo = middle + 1;
    else hi = middle;
  }
  if (lo == watch_count || journal->watches[lo].pc != pc) return 0;
  int first = __sync_val_compare_and_swap(&first_thread, 0, thread_slot + 1);
  if (first && first != thread_slot + 1) mark(MARK_SHARED_WATCH);
  stepping = &journal->watches[lo];
  for (u64 i = 0; i < stepping->width && i < MAX_WIDTH; i++) before[i] = ((u64 *)stepping->counter)[i];
  *(volatile uint8_t *)pc = states[lo].byte;
  regs[REG_RIP] = (greg_t)pc;
  regs[REG_EFL] |= TRAP_FLAG;
  return 1;
}
