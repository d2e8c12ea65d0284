/* Under qemu-hexagon, which emulates Linux: the probe's entry point, and stand-ins for the QuRT and HAP
 * functions of a real DSP. The clock counts each packet that the calling thread executes as a microsecond. */
#include <stdarg.h>
#include <stdatomic.h>

#include "device_agent/probe/hexagon/shell.h"
#include "device_agent/probe/platform.h"
#include "device_agent/probe/system_calls.h"
#include "runtime/system.h"

enum { PAGE_BYTES = 4096, FUTEX_WAIT = 0, FUTEX_WAKE = 1, AS_THREAD = 0x50f00, CLEAR_ID_AT_EXIT = 0x200000 };

/* Per-thread state. The UGP register points at the calling thread's Task. */
typedef struct Task {
  _Atomic int is_running;
  void (*start)(void*);
  void* argument;
  uint64_t packets;
} Task;

long syscall(long number, ...) {
  va_list list;
  va_start(list, number);
  long words[6];
  for (int i = 0; i < 6; ++i) words[i] = va_arg(list, long);
  va_end(list);
  register long r0 __asm__("r0") = words[0];
  register long r1 __asm__("r1") = words[1];
  register long r2 __asm__("r2") = words[2];
  register long r3 __asm__("r3") = words[3];
  register long r4 __asm__("r4") = words[4];
  register long r5 __asm__("r5") = words[5];
  register long r6 __asm__("r6") = number;
  __asm__ volatile("trap0(#1)" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5), "r"(r6) : "memory");
  return r0 < 0 && r0 > -PAGE_BYTES ? -1 : r0;
}

/* Each block has a mapping of its own, whose start and length are stored just before the block. */
void* memalign(size_t alignment, size_t bytes) {
  const size_t length = bytes + alignment + 8;
  char* mapping = map_pages(length, MAY_READ | MAY_WRITE);
  if (mapping == NULL) return NULL;
  size_t* block = (size_t*)(((uintptr_t)mapping + alignment + 7) & -alignment);
  block[-2] = (uintptr_t)mapping;
  block[-1] = length;
  return block;
}

void free(void* block) {
  if (block != NULL) syscall(CALL_MUNMAP, ((size_t*)block)[-2], ((size_t*)block)[-1]);
}

static Task* own_task(void) {
  Task* task = NULL;
  __asm__("%0 = ugp" : "=r"(task));
  return task;
}

/* qemu's packet counter is control register 20, which the assembler cannot name. The counter has 32 bits, and
 * is extended to 64 here. */
uint64_t HAP_perf_get_time_us(void) {
  register uint32_t counter __asm__("r0");
  __asm__ volatile(".word 0x6a14c000" : "=r"(counter));
  const uint32_t packets = counter;
  Task* task = own_task();
  task->packets += packets - (uint32_t)task->packets;
  return task->packets;
}

static int power;

int emulated_power(void) { return power; }

/* Reads the request at HAP_power.h's byte offsets: the type at 0, and the payload from 8 on. */
int HAP_power_set(void* client, void* request) {
  const uint8_t* bytes = request;
  const bool is_fixed = !bytes[8] && bytes[10] && bytes[16] && bytes[20] != 0 && bytes[21] == bytes[20] &&
                        bytes[22] == bytes[20];
  const int subject = bytes[0] == 3   ? EMULATED_COMPUTE_CLASS
                      : bytes[0] == 2 ? EMULATED_HVX_ON
                      : bytes[0] == 7 ? EMULATED_FIXED_CLOCKS
                                      : 0;
  const bool is_on = bytes[0] == 3 ? bytes[8] == 4 : bytes[0] == 2 ? bytes[8] : is_fixed;
  power = is_on ? power | subject : power & ~subject;
  return client != NULL && subject != 0 ? 0 : -1;
}

int HAP_power_destroy(void* client) {
  power &= ~EMULATED_COMPUTE_CLASS;
  return client != NULL ? 0 : -1;
}

/* Grants up to the 256 KB of VTCM that a v66 has. */
void* HAP_request_VTCM(unsigned bytes, unsigned is_one_page) {
  (void)is_one_page;
  return bytes <= 256 << 10 ? memalign(PAGE_BYTES, bytes) : NULL;
}

int HAP_release_VTCM(void* block) {
  free(block);
  return 0;
}

int qurt_hvx_lock(int mode) { return mode == HVX_128_BYTES ? 0 : -1; }

/* This is called after each kernel, so reading the packet counter here keeps a wrap from being missed. */
int qurt_hvx_unlock(void) {
  HAP_perf_get_time_us();
  return 0;
}

int qurt_futex_wait(void* word, int value) { return (int)syscall(CALL_FUTEX, word, FUTEX_WAIT, value, 0); }
int qurt_futex_wake(void* word, int count) { return (int)syscall(CALL_FUTEX, word, FUTEX_WAKE, count); }
uint32_t qurt_thread_get_id(void) { return (uintptr_t)own_task(); }
int qurt_thread_get_priority(uint32_t thread) { return thread != 0; }
void qurt_thread_exit(int status) { syscall(CALL_EXIT, status); }

static void enter_task(Task* task) {
  __asm__ volatile("ugp = %0" : : "r"(task) : "memory");
  task->start(task->argument);
}

/* The thread's Task is stored at the bottom of its stack. */
int qurt_thread_create(uint32_t* thread, QurtThreadAttributes* attributes, void (*start)(void*),
                       void* argument) {
  Task* task = attributes->stack;
  *task = (Task){1, start, argument, 0};
  *thread = (uintptr_t)task;
  register long r0 __asm__("r0") = AS_THREAD | CLEAR_ID_AT_EXIT;
  register char* r1 __asm__("r1") = (char*)attributes->stack + attributes->stack_bytes;
  /* The order of clone's arguments varies, so both of these hold the word to clear when the thread exits. */
  register Task* r3 __asm__("r3") = task;
  register Task* r4 __asm__("r4") = task;
  register void (*r5)(Task*) __asm__("r5") = enter_task;
  register long r6 __asm__("r6") = CALL_CLONE;
  __asm__ volatile("trap0(#1)\n p0 = cmp.eq(r0, #0)\n if (!p0) jump 1f\n r0 = r3\n callr r5\n1:"
                   : "+r"(r0)
                   : "r"(r1), "r"(r3), "r"(r4), "r"(r5), "r"(r6)
                   : "p0", "memory");
  return r0 > 0 ? 0 : -1;
}

int qurt_thread_join(uint32_t thread, int* status) {
  Task* task = (Task*)(uintptr_t)thread;
  while (atomic_load(&task->is_running)) qurt_futex_wait(&task->is_running, 1);
  *status = 0;
  return 0;
}

static void serve(void* unused) {
  (void)unused;
  probe_traits = PROBE_HAS_GUARDS | PROBE_COUNTS | PROBE_IS_HEXAGON;
  probe_serve(probe_obey);
}

void _start(void) { /* NOLINT(readability-identifier-naming) */
  static Task first = {1, serve, NULL, 0};
  enter_task(&first);
}
