/* A skeleton on the compute DSP, opened through a libcdsprpc.so that is loaded at run time. */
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

/* The skeleton is for that Hexagon version. Returns a HoneStatus. Whatever that is, `dsp` must be closed. */
int hone_dsp_open(HoneDsp* dsp, const char* skeleton, int64_t version);
void hone_dsp_close(HoneDsp* dsp);

/* Memory that the DSP maps and does not copy, for `release`. Null if there is none. */
char* hone_dsp_allocate(const HoneDsp* dsp, int64_t bytes);

/* 68 for a Hexagon v68, and for one that does not say, 66: the oldest that runs unsigned code. */
int hone_dsp_version(const HoneDsp* dsp);

/* Those of 128 bytes, or 0 if it does not say. */
int hone_dsp_vector_units(const HoneDsp* dsp);
