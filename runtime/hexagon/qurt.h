/* runtime/system.h for QuRT, which runs a Snapdragon's DSP. Its FastRPC shell exports these functions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct QurtThreadAttributes {
  char name[16];
  uint8_t partition;
  uint8_t profiling_id;
  uint16_t priority;
  uint8_t flags;
  uint8_t bus_priority;
  uint16_t test_id;
  uint32_t stack_bytes;
  void* stack;
  uint32_t later_fields[8];
} QurtThreadAttributes;

/* NOLINTBEGIN(readability-identifier-naming) */
uint64_t HAP_perf_get_time_us(void);
int HAP_power_set(void* client, void* request);
/* Not every firmware has these. */
__attribute__((weak)) int HAP_power_destroy(void* client);
__attribute__((weak)) void* HAP_request_VTCM(unsigned bytes, unsigned is_one_page);
__attribute__((weak)) int HAP_release_VTCM(void* block);
/* NOLINTEND(readability-identifier-naming) */
void free(void* block);
void* memalign(size_t alignment, size_t bytes);
int qurt_futex_wait(void* word, int value);
int qurt_futex_wake(void* word, int count);
int qurt_hvx_lock(int mode);
int qurt_hvx_unlock(void);
int qurt_thread_create(uint32_t* thread, QurtThreadAttributes* attributes, void (*start)(void*),
                       void* argument);
void qurt_thread_exit(int status);
uint32_t qurt_thread_get_id(void);
int qurt_thread_get_priority(uint32_t thread);
int qurt_thread_join(uint32_t thread, int* status);

enum { HVX_128_BYTES = 1, THREAD_STACK_BYTES = 256 << 10 };

typedef struct Thread {
  uint32_t id;
  void* stack;
  void* (*start)(void*);
  void* argument;
} Thread;

static inline void* allocate_aligned(size_t alignment, int64_t bytes) {
  return bytes <= INT32_MAX ? memalign(alignment, (size_t)bytes) : NULL;
}

/* Allocates VTCM, the vector units' tightly coupled memory, which all of the DSP's clients share. Null if
 * there is none. */
static inline void* allocate_near_memory(int64_t bytes) {
  return HAP_request_VTCM != NULL && bytes <= INT32_MAX ? HAP_request_VTCM((unsigned)bytes, 0) : NULL;
}

static inline void free_near_memory(void* block) {
  if (block != NULL) HAP_release_VTCM(block);
}

static inline void advise_huge_pages(void* block, int64_t bytes) { (void)block, (void)bytes; }

static inline void enter_thread(void* own) {
  const Thread* thread = own;
  thread->start(thread->argument);
  qurt_thread_exit(0);
}

static inline bool start_thread(Thread* thread, void* (*start)(void*), void* argument) {
  *thread = (Thread){0, memalign(128, THREAD_STACK_BYTES), start, argument};
  QurtThreadAttributes attributes = {.name = "hone",
                                     .priority = (uint16_t)qurt_thread_get_priority(qurt_thread_get_id()),
                                     .bus_priority = UINT8_MAX,
                                     .test_id = UINT16_MAX - 1,
                                     .stack_bytes = THREAD_STACK_BYTES,
                                     .stack = thread->stack};
  if (thread->stack != NULL && qurt_thread_create(&thread->id, &attributes, enter_thread, thread) == 0)
    return true;
  free(thread->stack);
  return false;
}

static inline void join_thread(const Thread* thread) {
  int status = 0;
  qurt_thread_join(thread->id, &status);
  free(thread->stack);
}

static inline void spin_hint(void) { __asm__ volatile("pause(#16)"); }

/* Each thread has a hardware thread to itself. */
static inline void yield_core(void) {}

static inline void sleep_while(void* word, int value) { qurt_futex_wait(word, value); }
static inline void wake_one(void* word) { qurt_futex_wake(word, 1); }

/* Locks an HVX unit, unless this thread already has one. Returns whether it did. */
static inline uint32_t enter_kernel_mode(void) { return qurt_hvx_lock(HVX_128_BYTES) == 0; }
static inline void leave_kernel_mode(uint32_t was_taken) {
  if (was_taken) qurt_hvx_unlock();
}

/* Nothing forks on a DSP. */
static inline int process_id(void) { return 1; }

static inline int64_t now_nanoseconds(void) { return (int64_t)HAP_perf_get_time_us() * 1000; }
