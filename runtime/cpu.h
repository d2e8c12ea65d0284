/* Which instructions this processor has, and its operating system allows. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum HoneCpuFeature {
  HONE_CPU_X86_64_V3 = 1 << 0,
  HONE_CPU_X86_64_V4 = 1 << 1,
  HONE_CPU_AVX_VNNI = 1 << 2,
  HONE_CPU_AVX512_VNNI = 1 << 3,
  HONE_CPU_AVX512_BF16 = 1 << 4,
  HONE_CPU_AARCH64 = 1 << 5,
  HONE_CPU_DOTPROD = 1 << 6,
  HONE_CPU_I8MM = 1 << 7
};

/* A set of HoneCpuFeature. It runs on every processor of the architecture. */
int64_t hone_cpu_features(void);

#ifdef __cplusplus
}
#endif
