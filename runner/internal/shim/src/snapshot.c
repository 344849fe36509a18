/* Runs many inputs in one child, and puts it back between them.
 *
 * The child has no part in that, so nothing that an input does to it can last. The server traces
 * it, and takes its exit for the end of a run. The pristine copy is the server's own memory, from
 * which the child was forked. A filter stops the child at each system call that could leave
 * something behind. The server undoes a few kinds, and after any other it lets the child end. */
#include "shim.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

enum {
  MAX_WRITTEN = 8192,        /* pages; to copy more takes longer than a fork */
  MAX_OWN = 1024,            /* pages that the child has written before its first run */
  MAX_CALLS = 200,           /* stops in one run, beyond which a fork is cheaper */
  MAX_GROWTH_KB = 64 << 10,  /* of a child that is kept */
  LIFETIME_PAGES = 1 << 17,  /* a page stays among the written ones, so a child ends when so many have been copied */
  BATCH = 1024,
  STUB_SIZE = 32, /* from the child's stop in snapshot_await to beyond the loading of its registers */
};

enum { SECCOMP_STOP = SIGTRAP | PTRACE_EVENT_SECCOMP << 8, RETURN_STOP = SIGTRAP | 0x80, ENDED = -1 };
enum { SYS_CLOSE_RANGE = 436, FD_PAGEMAP = FD_MEMORY + FD_SHIFT };

#define STOP_AGAIN UINT64_MAX /* in place of an input's size */

/* What the server knows of the child. No child maps it. */
static struct {
  struct {
    pid_t pid;
    int status;
    struct rusage usage;
    long first_rss_kb, scanned_faults;
    u64 copied, heap_end, own_count;
    /* What the last run has changed. */
    u64 signals;
    int moved_heap_end;
    uint8_t regions[MAX_REGIONS];
  } child;
  struct user_regs_struct registers;
  u64 signal_mask;
  u64 entries[4 * BATCH];
  /* The pages that the child has written, and where the server has their first contents. */
  struct { u64 count, pages, next_own; struct iovec theirs[MAX_WRITTEN], ours[MAX_WRITTEN]; } written;
  u64 own[MAX_OWN];
  uint8_t own_bytes[MAX_OWN][PAGE];
} *kept;

static struct control *control;
static struct { u64 handler, flags, restorer, mask; } first_actions[NSIG]; /* in the child */
static _Alignas(64) uint8_t first_vectors[PAGE];

/* Every server calls this, so that a run finds the same addresses whichever way it is made. */
int snapshot_prepare(struct control *shared) {
  control = shared;
  kept = mmap(NULL, sizeof *kept, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return kept != MAP_FAILED && madvise(kept, sizeof *kept, MADV_DONTFORK) == 0;
}

/* In the child, before its filter: from then on, these calls would fail until the server has attached.
 * The kernel must not merge pages. In a huge one they become writable without a fault, and among equal
 * ones they look unwritten. */
long snapshot_begin(void) {
  long failed = raw_syscall(SYS_prctl, PR_SET_THP_DISABLE, 1, 0, 0);
  raw_syscall(SYS_madvise, 0, (1l << 47) - PAGE, MADV_UNMERGEABLE, 0); /* it complains of the gaps, and does the rest */
  for (int number = 1; number < NSIG; number++) failed |= raw_syscall(SYS_rt_sigaction, number, 0, (long)&first_actions[number], sizeof(u64));
  return failed;
}

/* In the child: returns once for each run, with the size of its input. The server also has it make a
 * system call here, and then finds the result as the status of another exit. The kernel is slow to set
 * the floating-point registers for a tracer, so the child loads them before it does anything else. */
u64 snapshot_await(u64 open_files) {
  u64 input_size = STOP_AGAIN;
  __asm__ volatile("xor %%edx, %%edx; mov %[parts], %%eax; xsave %[vectors];"
                   "1: mov %%rax, %%rdi; mov %[exit], %%eax; syscall; cmp %[again], %0; je 1b;"
                   "mov %[parts], %%eax; xrstor %[vectors]"
                   : "+b"(input_size), [vectors] "+m"(first_vectors)
                   : [exit] "i"(SYS_exit_group), [again] "i"(STOP_AGAIN), [parts] "i"(0x2ff /* up to the protection keys */)
                   : "rax", "rcx", "rdx", "rdi", "r11", "memory");
  int fd = 0;
  for (; open_files >> fd; fd++)
    if (!(open_files >> fd & 1)) raw_syscall(SYS_close, fd, 0, 0, 0);
  raw_syscall(SYS_CLOSE_RANGE, fd, ~0u, 0, 0);
  return input_size;
}

/* In a forked child, which must not inherit the server's view of the other one. */
void snapshot_leave(void) { raw_syscall(SYS_close, FD_PAGEMAP, 0, 0, 0); }

static long trace(int request, u64 address, const void *data) {
  return raw_syscall(SYS_ptrace, request, kept->child.pid, (long)address, (long)data);
}

/* Returns why the child has stopped, or ENDED. */
static int await_child(void) {
  long waited;
  do waited = raw_syscall(SYS_wait4, kept->child.pid, (long)&kept->child.status, __WALL, (long)&kept->child.usage);
  while (waited == -EINTR);
  if (waited > 0 && WIFSTOPPED(kept->child.status)) return kept->child.status >> 8;
  kept->child.pid = 0;
  raw_syscall(SYS_close, FD_PAGEMAP, 0, 0, 0);
  return ENDED;
}

static int resume(int request, long signal) {
  trace(request, 0, (void *)signal); /* it fails only for a child that was killed */
  return await_child();
}

void snapshot_end(void) {
  if (kept->child.pid) raw_syscall(SYS_kill, kept->child.pid, SIGKILL, 0, 0);
  while (kept->child.pid) await_child();
}

static struct reply refuse(enum cause cause, u64 detail) {
  snapshot_end();
  return (struct reply){.fate = FATE_REFUSED, .cause = cause, .detail = detail};
}

static struct reply failure(long call) { return refuse(CAUSE_FAILED, (u64)call); }

/* Adds a page to the written ones, in order. Those that differed before the first run have a copy of their own. */
static void add_page(u64 page) {
  __auto_type found = &kept->written;
  if (!kept->child.first_rss_kb && kept->child.own_count < MAX_OWN) kept->own[kept->child.own_count++] = page;
  while (found->next_own < kept->child.own_count && kept->own[found->next_own] < page) found->next_own++;
  int is_own = found->next_own < kept->child.own_count && kept->own[found->next_own] == page;
  uint8_t *source = is_own ? kept->own_bytes[found->next_own] : (uint8_t *)page;
  struct iovec *theirs = &found->theirs[found->count], *ours = &found->ours[found->count];
  if (found->count && (u64)theirs[-1].iov_base + theirs[-1].iov_len == page && (uint8_t *)ours[-1].iov_base + ours[-1].iov_len == source) {
    theirs[-1].iov_len = ours[-1].iov_len += PAGE;
  } else {
    *theirs = (struct iovec){(void *)page, PAGE};
    *ours = (struct iovec){source, PAGE};
    found->count++;
  }
}

/* A page that the child has written is its own. The others it shares with the server or a file. */
static int scan_pages(u64 start, u64 end, int may_be_written) {
  const u64 present = 1ul << 63, swapped = 1ul << 62, of_file = 1ul << 61, exclusive = 1ul << 56;
  while (start < end) {
    u64 size = (end - start) / PAGE * sizeof(u64);
    long got = raw_syscall(SYS_pread64, FD_PAGEMAP, (long)kept->entries, (long)(size < sizeof kept->entries ? size : sizeof kept->entries),
                           (long)(start / PAGE * sizeof(u64)));
    if (got <= 0) return 0;
    for (u64 *entry = kept->entries; got > 0; entry++, got -= sizeof *entry, start += PAGE) {
      if (!(*entry & swapped) && (*entry & (present | of_file | exclusive)) != (present | exclusive)) continue;
      if (!may_be_written || ++kept->written.pages > MAX_WRITTEN) return 0;
      add_page(start);
    }
  }
  return 1;
}

/* A sanitizer maps terabytes. PAGEMAP_SCAN, of Linux 6.7, says which parts are in use. */
static int scan_sparse(u64 start, u64 end, int may_be_written) {
  const unsigned pagemap_scan = 0xc0606610, present_or_swapped = 3 << 3;
  struct { u64 start, end, categories; } used[16];
  struct { u64 size, flags, start, end, stopped_at; void *into; u64 room, most, inverted, all_of, any_of, wanted; } scan = {
      .size = sizeof scan, .stopped_at = start, .end = end, .into = used, .room = 16, .any_of = present_or_swapped};
  while ((scan.start = scan.stopped_at) < end) {
    long count = raw_syscall(SYS_ioctl, FD_PAGEMAP, pagemap_scan, (long)&scan, 0);
    for (long i = 0; i < count; i++)
      if (!scan_pages(used[i].start, used[i].end, may_be_written)) return 0;
    if (count < 0) return 0;
  }
  return 1;
}

static long faults(void) { return kept->child.usage.ru_minflt + kept->child.usage.ru_majflt; }

static int find_written(void) {
  kept->written.count = kept->written.pages = kept->written.next_own = 0;
  kept->child.scanned_faults = faults();
  for (const struct region *r = control->regions; r < control->regions + control->region_count; r++) {
    if (r->kind != REGION_COPIED && r->kind != REGION_WIPED) continue;
    if (!(r->end - r->start > 1ul << 30 ? scan_sparse : scan_pages)(r->start, r->end, r->kind == REGION_COPIED)) return 0;
  }
  return 1;
}

/* Copies the written pages to or from the child. */
static int copy_written(long call) {
  __auto_type written = &kept->written;
  long size = 0;
  for (u64 i = 0; i < written->count; i += BATCH) {
    long count = written->count - i < BATCH ? (long)(written->count - i) : BATCH;
    size += raw_syscall6(call, kept->child.pid, (long)&written->ours[i], count, (long)&written->theirs[i], count, 0);
  }
  kept->child.copied += written->pages;
  return (u64)size == written->pages * PAGE;
}

/* Takes charge of a new child, and waits until it is confined. */
struct reply snapshot_adopt(pid_t child) {
  snapshot_end();
  zero_bytes(&kept->child, sizeof kept->child);
  kept->child.pid = child;
  if (trace(PTRACE_SEIZE, 0, (void *)(PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL))) return failure(SYS_ptrace);
  char path[] = "/proc/////////pagemap"; /* the digits take the place of some slashes */
  for (char *digit = path + sizeof "/proc//////"; child; child /= 10) *digit-- = (char)('0' + child % 10);
  long fd = raw_syscall(SYS_open, (long)path, O_RDONLY, 0, 0), moved = raw_syscall(SYS_dup3, fd, FD_PAGEMAP, O_CLOEXEC, 0);
  raw_syscall(SYS_close, fd, 0, 0, 0);
  if (moved < 0) return failure(SYS_open);
  struct user_regs_struct *regs = &kept->registers;
  for (int stop = await_child(); stop == SECCOMP_STOP && !trace(PTRACE_GETREGS, 0, regs); stop = resume(PTRACE_CONT, 0))
    if (regs->rbx == STOP_AGAIN && regs->orig_rax == SYS_exit_group) return (struct reply){.fate = FATE_KEPT, .detail = (u64)kept->child.pid};
  return failure(SYS_seccomp);
}

/* Has the child make a system call in place of its exit, and checks the result. */
static int inject(u64 result, u64 call, u64 a, u64 b, u64 c, u64 d) {
  struct user_regs_struct regs;
  copy_pages(&regs, &kept->registers, sizeof regs);
  regs.orig_rax = call, regs.rdi = a, regs.rsi = b, regs.rdx = c, regs.r10 = d, regs.r8 = regs.r9 = 0;
  return !trace(PTRACE_SETREGS, 0, &regs) && resume(PTRACE_CONT, 0) == SECCOMP_STOP && !trace(PTRACE_GETREGS, 0, &regs) && regs.rdi == result;
}

/* Notes all in which the child differs from the server, and tries the calls that restoring needs. */
struct reply snapshot_take(void) {
  if (trace(PTRACE_GETSIGMASK, sizeof(u64), &kept->signal_mask)) return failure(SYS_ptrace);
  /* It has written to its stack, so a kernel that shows nothing cannot be relied on. */
  if (!find_written() || !kept->written.pages || !faults() || !kept->child.usage.ru_maxrss || kept->written.pages > MAX_OWN)
    return failure(SYS_pread64);
  if (!copy_written(SYS_process_vm_readv)) return failure(SYS_process_vm_readv);
  if (!copy_written(SYS_process_vm_writev)) return failure(SYS_process_vm_writev);
  if (!inject(0, SYS_CLOSE_RANGE, ~0u, ~0u, 0, 0)) return failure(SYS_CLOSE_RANGE);
  kept->child.heap_end = (u64)raw_syscall(SYS_brk, 0, 0, 0, 0);
  kept->child.first_rss_kb = kept->child.usage.ru_maxrss;
  return (struct reply){.fate = FATE_KEPT};
}

static int undo_calls(void) {
  int ok = !kept->child.moved_heap_end || inject(kept->child.heap_end, SYS_brk, kept->child.heap_end, 0, 0, 0);
  for (u64 i = 0; ok && i < control->region_count; i++) {
    if (!kept->child.regions[i]) continue;
    const struct region *r = &control->regions[i];
    if (r->kind == REGION_FREE) ok = inject(0, SYS_munmap, r->start, r->end - r->start, 0, 0);
    else ok = inject(r->start, SYS_mmap, r->start, r->end - r->start, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
    kept->child.regions[i] = 0;
  }
  for (u64 number = 1; ok && kept->child.signals; number++, kept->child.signals >>= 1)
    if (kept->child.signals & 1) ok = inject(0, SYS_rt_sigaction, number, (u64)&first_actions[number], 0, sizeof(u64));
  kept->child.moved_heap_end = 0;
  return ok;
}

static int has_signal_pending(void) {
  siginfo_t info;
  struct { u64 offset; uint32_t shared, count; } own = {0, 0, 1}, shared = {0, 1, 1};
  return trace(PTRACE_PEEKSIGINFO, (u64)&own, &info) || trace(PTRACE_PEEKSIGINFO, (u64)&shared, &info);
}

/* Memory comes first, since it could lead the kernel to run code of the input's choice. */
static int restore(u64 input_size) {
  struct user_regs_struct regs;
  copy_pages(&regs, &kept->registers, sizeof regs);
  regs.orig_rax = UINT64_MAX; /* no system call */
  regs.rbx = input_size;
  return !has_signal_pending() && copy_written(SYS_process_vm_writev) && !trace(PTRACE_SETSIGMASK, sizeof(u64), &kept->signal_mask) &&
         undo_calls() && !trace(PTRACE_SETREGS, 0, &regs);
}

/* Notes a change to the mappings of some addresses, and returns whether it can be undone. */
static int remap(u64 start, u64 size) {
  u64 end = start + (size ? size : 1);
  for (u64 i = 0; i < control->region_count && start < end; i++) {
    const struct region *r = &control->regions[i];
    if (r->end <= start) continue;
    if (r->kind != REGION_FREE && r->kind != REGION_RESERVED) return 0;
    kept->child.regions[i] = 1;
    if (end <= r->end) return 1;
  }
  return 0;
}

/* Notes a system call that the child is about to make, and returns whether it can be undone.
 * new_size is that of a mapping whose address the call will return. */
static int note_call(const struct user_regs_struct *call, u64 *new_size) {
  u64 first = call->rdi, second = call->rsi, flags = call->r10;
  switch (call->orig_rax) {
    case SYS_brk:
      kept->child.moved_heap_end = 1;
      return !first || first >= kept->child.heap_end;
    case SYS_mmap:
      *new_size = second;
      return !(flags & (MAP_HUGETLB | MAP_GROWSDOWN)) && (!(flags & MAP_FIXED) || remap(first, second));
    case SYS_mremap:
      *new_size = call->rdx;
      return remap(first, second) && (!(flags & MREMAP_FIXED) || remap(call->r8, call->rdx));
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_madvise:
      return remap(first, second);
    case SYS_sigaltstack:
      return !first;
    case SYS_rt_sigaction:
      if (second) kept->child.signals |= 1ul << (first - 1) % 64;
      return 1;
  }
  return 0;
}

/* Follows a run to its end. */
static struct reply follow(int pinned) {
  struct reply reply = {.fate = FATE_KEPT};
  struct user_regs_struct regs;
  u64 new_size = 0;
  for (int stops = 0, signal = 0;; stops++) {
    int stop = resume(new_size ? PTRACE_SYSCALL : PTRACE_CONT, signal), lasts = 0;
    signal = 0;
    if (stop != ENDED && trace(PTRACE_GETREGS, 0, &regs)) continue; /* it was killed */
    if (stop == ENDED || (stop == SECCOMP_STOP && regs.orig_rax == SYS_exit_group)) {
      reply.status = stop == ENDED ? (u64)kept->child.status : (regs.rdi & 0xff) << 8;
      reply.max_rss_kb = (u64)kept->child.usage.ru_maxrss;
      return reply;
    } else if (stops == MAX_CALLS) {
      return refuse(CAUSE_CALLS, 0);
    } else if (stop == SECCOMP_STOP && regs.orig_rax == SYS_sched_getaffinity) {
      if (pinned) return refuse(CAUSE_CORES, 0);
    } else if (stop == SECCOMP_STOP) {
      lasts = !note_call(&regs, &new_size);
    } else if (stop == RETURN_STOP) {
      lasts = (long)regs.rax >= 0 && !remap(regs.rax, new_size);
      new_size = 0;
    } else if (stop == SIGSYS || stop >= NSIG) { /* a call that only a fork may make, or job control */
      return refuse(CAUSE_CALL, regs.orig_rax);
    } else if (regs.rip - kept->registers.rip < STUB_SIZE) { /* the last run's protection keys still apply */
      return refuse(CAUSE_SIGNAL, (u64)stop);
    } else {
      signal = stop;
    }
    if (!reply.cause && lasts) reply.cause = CAUSE_CALL, reply.detail = regs.orig_rax;
    if (signal) reply.cause = CAUSE_SIGNAL, reply.detail = (u64)signal;
  }
}

/* Runs an input. The first write to a page is a fault, so without a new fault the same pages have been
 * written as before. That does not hold for writes by the sandbox's guard, of which the request tells. */
struct reply snapshot_run(struct request request) {
  if (!kept->child.pid) return failure(SYS_ptrace);
  if ((faults() != kept->child.scanned_faults || request.way == WAY_REUSE_GUARDED) && !find_written()) return refuse(CAUSE_MEMORY, 0);
  if (!restore(request.input_size)) return refuse(CAUSE_SIGNAL, 0);
  const struct rusage *usage = &kept->child.usage;
  control->child_microseconds = (u64)((usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000000 + usage->ru_utime.tv_usec + usage->ru_stime.tv_usec);
  __atomic_store_n(&control->child, (u64)kept->child.pid, __ATOMIC_RELEASE);
  struct reply reply = follow(request.pinned);
  control->child = 0;
  if (reply.fate == FATE_REFUSED) return reply;
  /* The peak cannot be reset, and would count against every later run. */
  int swollen = usage->ru_maxrss > kept->child.first_rss_kb + MAX_GROWTH_KB || (u64)usage->ru_maxrss > control->resident_limit_kb;
  if (!reply.cause && swollen) reply.cause = CAUSE_MEMORY;
  if (!reply.cause && !kept->child.pid) reply.cause = CAUSE_SIGNAL;
  if (reply.cause || kept->child.copied > LIFETIME_PAGES) reply.fate = FATE_ENDED, snapshot_end();
  return reply;
}
