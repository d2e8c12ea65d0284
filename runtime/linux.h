/* runtime/system.h for Linux, with glibc or with Android's bionic. */
#pragma once

#include <stdbool.h>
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
enum { SYSCALL_FUTEX = 202, SYSCALL_GETPID = 39, SYSCALL_MADVISE = 28 };
static inline void spin_hint(void) { __builtin_ia32_pause(); }

/* Sets the floating-point mode that kernels expect, whatever the caller set: denormals kept, round to
 * nearest, and no traps. Returns the previous mode. */
static inline uint32_t enter_kernel_mode(void) {
  const uint32_t previous = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(0x1f80);
  return previous;
}
static inline void leave_kernel_mode(uint32_t previous) { __builtin_ia32_ldmxcsr(previous); }
#elif defined(__aarch64__)
enum { SYSCALL_FUTEX = 98, SYSCALL_GETPID = 172, SYSCALL_MADVISE = 233 };
static inline void spin_hint(void) { __asm__ volatile("yield"); }

static inline void leave_kernel_mode(uint32_t previous) {
  __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)previous) : "memory");
}
static inline uint32_t enter_kernel_mode(void) {
  uint64_t previous = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(previous));
  leave_kernel_mode(0);
  return (uint32_t)previous;
}
#else
#error "The runtime does not know this architecture."
#endif

int clock_gettime(int clock, TimeSpec* time);
void free(void* block);
unsigned long getauxval(unsigned long type);
int posix_memalign(void** block, size_t alignment, size_t bytes);
int pthread_create(Thread* thread, const void* attributes, void* (*start)(void*), void* argument);
int pthread_join(Thread thread, void** result);
int pthread_sigmask(int how, const SignalSet* set, SignalSet* previous);
int sched_yield(void);
int sigfillset(SignalSet* set);
long syscall(long number, ...);  // NOLINT(readability-redundant-declaration): the probe declares it too

static inline void* allocate_aligned(size_t alignment, int64_t bytes) {
  void* block = NULL;
  return posix_memalign(&block, alignment, bytes) == 0 ? block : NULL;
}

static inline void* allocate_zeros(size_t bytes) {
  void* block = allocate_aligned(sizeof(void*), (int64_t)bytes);
  return block != NULL ? __builtin_memset(block, 0, bytes) : NULL;
}

/* Only a DSP has near memory (VTCM). */
static inline void* allocate_near_memory(int64_t bytes) { return (void)bytes, NULL; }
static inline void free_near_memory(void* block) { (void)block; }

static inline void advise_huge_pages(void* block, int64_t bytes) {
  syscall(SYSCALL_MADVISE, block, bytes, MADV_HUGEPAGE);
}

/* The thread starts with every signal blocked, so that signals go to the application's own threads. */
static inline bool start_thread(Thread* thread, void* (*start)(void*), void* argument) {
  SignalSet all;
  SignalSet previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  const bool started = pthread_create(thread, NULL, start, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  return started;
}

static inline void join_thread(const Thread* thread) { pthread_join(*thread, NULL); }
static inline void yield_core(void) { sched_yield(); }

static inline void sleep_while(void* word, int value) {
  syscall(SYSCALL_FUTEX, word, FUTEX_WAIT_PRIVATE, value, NULL);
}
static inline void wake_one(void* word) { syscall(SYSCALL_FUTEX, word, FUTEX_WAKE_PRIVATE, 1); }

static inline int process_id(void) { return (int)syscall(SYSCALL_GETPID); }

static inline int64_t now_nanoseconds(void) {
  TimeSpec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (int64_t)time.seconds * 1000000000 + time.nanoseconds;
}
