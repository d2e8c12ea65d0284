/* Inside this folder: what differs between the places where a probe runs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "device_agent/probe/protocol.h"
#include "runtime/dynamic_loader.h"

/* Zero by default. A program that knows better sets them before it obeys anything. */
extern uint64_t probe_traits;
extern const char* probe_folder; /* Where code is written to be loaded. Without one, it stays in memory. */

/* In guards.c, or on a DSP in hexagon/skeleton.c. */
char* probe_map(size_t bytes);
void probe_seal(char* address, size_t bytes);
void probe_unmap(char* address, size_t bytes);

/* In loading.c, or hexagon/loading.c. The reason for a null is in `error`. */
void* probe_load(const char* object, size_t bytes, const char** error);
void* probe_load_file(const char* path, const char** error);

/* In stream.c. Answers standard input with `obey` until it closes, and reports a fatal signal. */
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

/* Ends the copy with a NUL, and gives its place. What does not fit before `end` is cut. */
static inline char* append(char* to, const char* end, const char* text) {
  while (*text != 0 && to + 1 < end) *to++ = *text++;
  *to = 0;
  return to;
}

static inline char* append_number(char* to, const char* end, unsigned number) {
  if (number >= 10) to = append_number(to, end, number / 10);
  return append(to, end, (const char[]){(char)('0' + number % 10), 0});
}
