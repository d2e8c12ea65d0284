/* Executes the commands of protocol.h. This code is the same on every platform. */
#include "device_agent/probe/neighbours.h"
#include "device_agent/probe/platform.h"
#include "runtime/arena.h"
#include "runtime/cpu.h"
#include "runtime/pool.h"
#include "runtime/system.h"

uint64_t probe_traits;
const char* probe_folder;

static HonePool* pool;
static int64_t pool_threads;
static char* arena;

static void* address_in(const ProbeCommand* command, int argument) {
  return (void*)(uintptr_t)command->arguments[argument];
}

static bool start_threads(int64_t count) {
  if (count == pool_threads) return true;
  hone_pool_destroy(pool);
  pool = hone_pool_create(count);
  pool_threads = pool != NULL ? count : 0;
  return pool != NULL;
}

static char* move_arena(int64_t bytes) {
  free(arena);
  arena = hone_allocate_arena(bytes, 0);
  return arena;
}

static void fill(char* to, size_t bytes, const char* pattern, size_t period) {
  for (size_t done = 0; done < bytes; done += period)
    __builtin_memcpy(to + done, pattern, bytes - done < period ? bytes - done : period);
}

static bool holds_only(const char* bytes, size_t count, char wanted) {
  char differences = 0;
  for (size_t i = 0; i < count; ++i) differences |= (char)(bytes[i] ^ wanted);
  return differences == 0;
}

static void* load(const ProbeCommand* command, const char* path, char* error) {
  const char* reason = "";
  void* library = command->operation == PROBE_LOAD_FILE
                      ? probe_load_file(path, &reason)
                      : probe_load(address_in(command, 0), command->arguments[1], &reason);
  append(error, error + PROBE_ERROR_BYTES, reason != NULL ? reason : "");
  return library;
}

static uintptr_t call(const ProbeCommand* command) {
  uintptr_t (*function)(void*, void*, void*, void*, void*) = address_in(command, 0);
  return function(address_in(command, 1), address_in(command, 2), address_in(command, 3),
                  address_in(command, 4), address_in(command, 5));
}

static int32_t run(const ProbeCommand* command, const char* table) {
  const HoneKernel* kernel = address_in(command, 0);
  return hone_pool_run(pool, kernel, (void* const*)table, address_in(command, 1), address_in(command, 2),
                       address_in(command, 3), kernel->local_bytes);
}

/* For emulators: runs the parts one after another, and adds up the longest part of each phase. That is what
 * the kernel would take on threads with no synchronisation overhead. */
static ProbeReply run_in_turns(const ProbeCommand* command, const char* table) {
  const HoneKernel* kernel = address_in(command, 0);
  const int64_t parts = kernel->max_parts < pool_threads ? kernel->max_parts : pool_threads;
  const uint32_t mode = enter_kernel_mode();
  ProbeReply reply = {0};
  for (int64_t phase = 0; phase < kernel->phase_count; ++phase) {
    int64_t longest = 0;
    for (int64_t part = 0; part < parts; ++part) {
      const int64_t start = now_nanoseconds();
      reply.value |= kernel->phases[phase]((void* const*)table, address_in(command, 1),
                                           address_in(command, 2), address_in(command, 3), part, parts);
      const int64_t taken = now_nanoseconds() - start;
      if (taken > longest) longest = taken;
    }
    reply.elapsed += longest;
  }
  leave_kernel_mode(mode);
  return reply;
}

static ProbeReply repeat(const ProbeCommand* command, const char* tables) {
  const bool runs = command->operation == PROBE_RUN;
  if (runs && command->arguments[5] != 0) return run_in_turns(command, tables);
  const ProbeActivations* activations = runs ? address_in(command, 6) : NULL;
  ProbeReply reply = {0};
  int64_t start = 0;
  size_t next = 0;
  for (uint64_t turn = 0; turn < command->warm_ups + command->times; ++turn) {
    if (turn == command->warm_ups) start = now_nanoseconds();
    if (activations != NULL) start += probe_produce(pool, activations);
    reply.value = runs ? (uintptr_t)run(command, tables + next) : call(command);
    if (activations != NULL) start += probe_consume(pool, activations);
    next += command->arguments[4];
    if (next >= command->in_bytes) next = 0;
  }
  reply.elapsed = now_nanoseconds() - start;
  return reply;
}

static uintptr_t carry_out(const ProbeCommand* command, const char* in, char* out) {
  const uint64_t* numbers = command->arguments;
  char* address = address_in(command, 0);
  switch (command->operation) {
    case PROBE_DESCRIBE: return probe_traits;
    case PROBE_FEATURES: return hone_cpu_features();
    case PROBE_MAP: return numbers[0] < SIZE_MAX / 2 ? (uintptr_t)probe_map(numbers[0]) : 0;
    case PROBE_SEAL: probe_seal(address, numbers[1]); return 0;
    case PROBE_UNMAP: probe_unmap(address, numbers[1]); return 0;
    case PROBE_ARENA: return (uintptr_t)move_arena((int64_t)numbers[0]);
    case PROBE_FILL: fill(address, numbers[1], in, command->in_bytes); return 0;
    case PROBE_READ: __builtin_memcpy(out, address, command->out_bytes); return 0;
    case PROBE_HOLDS: return holds_only(address, numbers[1], (char)numbers[2]);
    case PROBE_LOAD:
    case PROBE_LOAD_FILE: return (uintptr_t)load(command, in, out);
    case PROBE_SYMBOL: return (uintptr_t)dlsym(address, in);
    case PROBE_UNLOAD: return dlclose(address);
    case PROBE_THREADS: return start_threads((int64_t)numbers[0]);
    default: return 0;
  }
}

ProbeReply probe_obey(const ProbeCommand* command, const char* in, char* out) {
  if (command->operation == PROBE_CALL || command->operation == PROBE_RUN) return repeat(command, in);
  return (ProbeReply){.value = carry_out(command, in, out)};
}
