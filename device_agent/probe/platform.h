/* Inside this folder: what differs between the platforms that a probe runs on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "device_agent/probe/protocol.h"
#include "runtime/dynamic_loader.h"

/* Both are zero by default. A platform's entry point may set them before the first command. */
extern uint64_t probe_traits;
extern const char* probe_folder; /* Where code is written before it is loaded. If null, a memfd is used. */

/* In guards.c, or on a DSP in hexagon/skeleton.c. */
char* probe_map(size_t bytes);
void probe_seal(char* address, size_t bytes);
void probe_unmap(char* address, size_t bytes);

/* In loading.c, or hexagon/loading.c. On failure they return null, and set `error` to the reason. */
void* probe_load(const char* object, size_t bytes, const char** error);
void* probe_load_file(const char* path, const char** error);

/* In stream.c. Answers the commands on standard input with `obey` until it closes. A fatal signal is reported
 * in a ProbeReply. */
_Noreturn void probe_serve(ProbeReply (*obey)(const ProbeCommand*, const char*, char*));
_Noreturn void probe_die(const char* complaint);

static inline size_t length_of(const char* text) {
  size_t length = 0;
  while (text[length] != 0) ++length;
  return length;
}

static inline bool are_equal(const char* a, const char* b) {
  while (*a != 0 && *a == *b) ++a, ++b;
  return *a == *b;
}

/* Copies `text` to `to`, truncated to fit before `end`. Returns the address of the terminating NUL. */
static inline char* append(char* to, const char* end, const char* text) {
  while (*text != 0 && to + 1 < end) *to++ = *text++;
  *to = 0;
  return to;
}

static inline char* append_number(char* to, const char* end, unsigned number) {
  if (number >= 10) to = append_number(to, end, number / 10);
  return append(to, end, (const char[]){(char)('0' + number % 10), 0});
}
