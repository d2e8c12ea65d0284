/* All that the runtime takes from the system's C library. It is declared here so that the runtime compiles
 * for any Linux target without that target's headers. For the runtime's .c files only. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef uintptr_t Thread;
typedef struct SignalSet {
  uint64_t bits[16];
} SignalSet;
typedef struct TimeSpec {
  long seconds;
  long nanoseconds;
} TimeSpec;

enum {
  SIG_SETMASK = 2,
  CLOCK_MONOTONIC = 1,
  FUTEX_WAIT_PRIVATE = 128,
  FUTEX_WAKE_PRIVATE = 129,
  MADV_HUGEPAGE = 14
};

#if defined(__x86_64__)
enum { SYSCALL_FUTEX = 202, SYSCALL_MADVISE = 28 };
static inline void spin_hint(void) { __builtin_ia32_pause(); }

/* Makes this thread treat denormal numbers as zero, round to nearest and trap on nothing. */
static inline uint32_t enter_float_mode(void) {
  const uint32_t previous = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(0x9fc0);
  return previous;
}
static inline void leave_float_mode(uint32_t previous) { __builtin_ia32_ldmxcsr(previous); }
#else
#error "The runtime does not know this architecture."
#endif

int clock_gettime(int clock, TimeSpec* time);
void free(void* block);
int posix_memalign(void** block, size_t alignment, size_t bytes);
int pthread_create(Thread* thread, const void* attributes, void* (*start)(void*), void* argument);
int pthread_join(Thread thread, void** result);
int pthread_sigmask(int how, const SignalSet* set, SignalSet* previous);
int sched_yield(void);
int sigfillset(SignalSet* set);
long syscall(long number, ...);

static inline int64_t now_nanoseconds(void) {
  TimeSpec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (int64_t)time.seconds * 1000000000 + time.nanoseconds;
}
