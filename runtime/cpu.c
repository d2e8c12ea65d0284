#include "runtime/cpu.h"

#if defined(__x86_64__)
#include <cpuid.h>

#include "runtime/linux.h"

typedef struct Leaf {
  uint32_t eax, ebx, ecx, edx;
} Leaf;

/* Register sets that the operating system saves, as XCR0 lists them. */
enum { AVX_STATE = 0x06, AVX512_STATE = 0xe6, TILE_STATE = 0x60000 };

/* All zeros if the processor has no such leaf. */
static Leaf read_leaf(uint32_t number, uint32_t subleaf) {
  Leaf leaf = {0};
  __get_cpuid_count(number, subleaf, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
  return leaf;
}

static uint32_t saved_state(void) {
  uint32_t low = 0;
  uint32_t high = 0;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

static bool has_all(uint32_t bits, uint32_t wanted) { return (bits & wanted) == wanted; }

int64_t hone_cpu_features(void) {
  const Leaf basic = read_leaf(1, 0);
  const Leaf extended = read_leaf(0x80000001, 0);
  const Leaf structured = read_leaf(7, 0);
  const uint32_t newest = structured.eax >= 1 ? read_leaf(7, 1).eax : 0;

  const uint32_t v2 = bit_SSE3 | bit_SSSE3 | bit_CMPXCHG16B | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT;
  if (!has_all(basic.ecx, v2 | bit_FMA | bit_MOVBE | bit_OSXSAVE | bit_AVX | bit_F16C) ||
      !has_all(extended.ecx, bit_LAHF_LM | bit_LZCNT) ||
      !has_all(structured.ebx, bit_BMI | bit_AVX2 | bit_BMI2) || !has_all(saved_state(), AVX_STATE)) {
    return 0;
  }
  int64_t features = HONE_CPU_X86_64_V3;
  if (has_all(newest, bit_AVXVNNI)) features |= HONE_CPU_AVX_VNNI;

  if (!has_all(structured.ebx, bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL) ||
      !has_all(saved_state(), AVX512_STATE)) {
    return features;
  }
  features |= HONE_CPU_X86_64_V4;
  if (has_all(structured.ecx, bit_AVX512VNNI)) features |= HONE_CPU_AVX512_VNNI;
  if (has_all(newest, bit_AVX512BF16)) features |= HONE_CPU_AVX512_BF16;
  if (has_all(structured.edx, bit_AMXTILE | bit_AMXINT8 | bit_AMXBF16) &&
      has_all(saved_state(), TILE_STATE)) {
    features |= HONE_CPU_AMX;
  }
  return features;
}

bool hone_allow_tiles(void) {
  enum { SYSCALL_ARCH_PRCTL = 158, TILE_DATA = 18 };
  return syscall(SYSCALL_ARCH_PRCTL, (long)HONE_REQUEST_REGISTERS, (long)TILE_DATA) == 0;
}

#elif defined(__aarch64__)
#include "runtime/linux.h"

enum {
  AT_HWCAP = 16,
  AT_HWCAP2 = 26,
  HWCAP_ASIMDHP = 1 << 10,
  HWCAP_ASIMDDP = 1 << 20,
  HWCAP2_I8MM = 1 << 13,
  HWCAP2_BF16 = 1 << 14
};

int64_t hone_cpu_features(void) {
  const unsigned long first = getauxval(AT_HWCAP);
  const unsigned long second = getauxval(AT_HWCAP2);
  return HONE_CPU_AARCH64 | (first & HWCAP_ASIMDDP ? HONE_CPU_DOTPROD : 0) |
         (first & HWCAP_ASIMDHP ? HONE_CPU_ARM_FP16 : 0) | (second & HWCAP2_I8MM ? HONE_CPU_I8MM : 0) |
         (second & HWCAP2_BF16 ? HONE_CPU_ARM_BF16 : 0);
}

#else
/* Hexagon has no feature bits. hone_dsp_open and the DSP's loader check its version instead. */
int64_t hone_cpu_features(void) { return 0; }
#endif

#ifndef __x86_64__
bool hone_allow_tiles(void) { return false; }
#endif
