/* A connection to a FastRPC skeleton (the DSP's half of a library) on the compute DSP. libcdsprpc.so is
 * loaded at run time. */
#pragma once

#include <stdbool.h>

#include "runtime/fastrpc.h"

typedef struct HoneDsp {
  void* library;
  uint64_t handle;
  bool is_open;
  int refusal; /* FastRPC's error, if the skeleton did not open. */
  int (*invoke)(uint64_t handle, uint32_t scalars, FastRpcArgument* arguments);
  int (*close)(uint64_t handle);
  void* (*allocate)(int heap, uint32_t flags, int bytes);
  void (*release)(void* buffer);
} HoneDsp;

/* `version` is the Hexagon version that the skeleton was built for. Returns a HoneStatus. The caller must
 * close `dsp` even after a failure. */
int hone_dsp_open(HoneDsp* dsp, const char* skeleton, int64_t version);
void hone_dsp_close(HoneDsp* dsp);

/* Allocates memory that the DSP maps without copying, or returns null. Free it with `dsp->release`. */
char* hone_dsp_allocate(const HoneDsp* dsp, int64_t bytes);

/* 68 for a Hexagon v68. A DSP that does not report its version counts as 66, the oldest that runs unsigned
 * code. */
int hone_dsp_version(const HoneDsp* dsp);

/* The number of 128-byte HVX units, or 0 if the DSP does not report it. */
int hone_dsp_vector_units(const HoneDsp* dsp);
