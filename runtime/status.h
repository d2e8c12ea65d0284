/* What a library's functions return. compiler/library/templates/header.h.in has the same numbers. */
#pragma once

enum HoneStatus {
  HONE_OK = 0,
  HONE_UNSUPPORTED_DEVICE = 1,
  HONE_DIMENSION_OUT_OF_RANGE = 2,
  HONE_BAD_INPUT = 3,
  HONE_NO_MEMORY = 4,
  HONE_NO_FASTRPC = 5,
  HONE_NO_SKELETON = 6,
  HONE_DSP_FAILED = 7,
  HONE_NO_DRIVER = 8,
  HONE_OLD_DRIVER = 9,
  HONE_NO_GPU = 10,
  HONE_GPU_FAILED = 11,
  HONE_NO_TILES = 12,
  HONE_EXTENT_TOO_LARGE = 13,
  HONE_CONTEXT_FULL = 14,
  HONE_WRONG_POSITIONS = 15
};

static inline const char* hone_status_text(int status) {
  switch (status) {
    case HONE_OK: return "success";
    case HONE_UNSUPPORTED_DEVICE:
      return "this processor lacks instructions that the library was built for, or this GPU is older or "
             "smaller than its target";
    case HONE_DIMENSION_OUT_OF_RANGE:
      return "a dimension is outside the range that the library was built for, or does not agree with the "
             "others";
    case HONE_BAD_INPUT:
      return "bad input: an index in a tensor is out of range, an integer result is undefined, or an "
             "argument "
             "is invalid";
    case HONE_NO_MEMORY: return "out of memory, here or on the GPU or DSP, or a thread cannot start";
    case HONE_NO_FASTRPC:
      return "libcdsprpc.so cannot be loaded; on a Snapdragon, name it with uses-native-library in the app's "
             "manifest, and elsewhere use a library for the CPU";
    case HONE_NO_SKELETON:
      return "the DSP refuses the skeleton library; put this build's _skel.so in a folder of "
             "ADSP_LIBRARY_PATH, and build for a Hexagon version no later than the DSP's";
    case HONE_DSP_FAILED: return "the call to the DSP failed; destroy the session and create another";
    case HONE_NO_DRIVER:
      return "NVIDIA's driver, libcuda.so.1, is missing or does not match its kernel module";
    case HONE_OLD_DRIVER:
      return "NVIDIA's driver is too old for this code; cuda-sm75 to -sm89 need version 470, and later "
             "targets 520";
    case HONE_NO_GPU: return "NVIDIA's driver finds no GPU; see nvidia-smi and CUDA_VISIBLE_DEVICES";
    case HONE_GPU_FAILED: return "a call to the GPU failed, and its context may be of no more use";
    case HONE_NO_TILES:
      return "the system does not let this process use AMX; that needs Linux 5.16, arch_prctl, and signal "
             "stacks with room for the tiles, or else a library for a target without +amx";
    case HONE_EXTENT_TOO_LARGE:
      return "an extent that depends on data is beyond its bound; build with a larger --max-extent";
    case HONE_CONTEXT_FULL:
      return "the context has no room for these positions; rewind the session, or build with a larger "
             "--context";
    case HONE_WRONG_POSITIONS:
      return "the attention mask must cover the positions that the session holds and the new ones, and the "
             "cache's "
             "other dimensions may change only while it holds none";
    default: return "unknown status";
  }
}
