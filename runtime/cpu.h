/* Which instructions this processor has, and its operating system allows. */
#pragma once

#include <stdbool.h>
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
  HONE_CPU_I8MM = 1 << 7,
  HONE_CPU_AMX = 1 << 8, /* Both AMX-INT8 and AMX-BF16. */
  HONE_CPU_ARM_BF16 = 1 << 9,
  HONE_CPU_ARM_FP16 = 1 << 10
};

/* Returns a bit set of HoneCpuFeature. It is safe to call on every processor of the architecture. */
int64_t hone_cpu_features(void);

/* Linux's ARCH_REQ_XCOMP_PERM: the `arch_prctl` code that asks for an extended register set. */
enum { HONE_REQUEST_REGISTERS = 0x1023 };

/* Asks Linux to let every thread of this process use AMX's tiles. Returns whether that was granted. */
bool hone_allow_tiles(void);

#ifdef __cplusplus
}
#endif
