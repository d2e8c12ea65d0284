#include "device_agent/runner/peak.h"

#include "device_agent/runner/timing.h"
#include "runtime/cpu.h"

namespace hone::runner {
namespace {

constexpr int kSteps = 8000;

// Independent accumulators: enough to hide the latency of four FMA units.
#if defined(__aarch64__)
constexpr int kChains = 24;

// Runs the multiply-adds, and returns the number of lanes in each.
int multiply_and_add() {
  asm volatile(
      "movi v30.4s, #0\n movi v31.4s, #0\n mov w9, %0\n 1:\n"
      ".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23\n fmla v\\r\\().4s, v30.4s, "
      "v31.4s\n .endr\n"
      "subs w9, w9, #1\n b.ne 1b"
      :
      : "i"(kSteps)
      : "x9", "cc", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13",
        "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v30", "v31");
  return 4;
}
#else
constexpr int kChains = 12;  // Independent accumulators: enough to hide the latency of two FMA units.

// In assembly, so that no compiler folds or reorders it.
#define HONE_MULTIPLY_ADDS(width)                                                                        \
  asm volatile("vzeroall\n mov %0, %%ecx\n 1:\n .irp r,0,1,2,3,4,5,6,7,8,9,10,11\n vfmadd231ps %%" width \
               "14, %%" width "15, %%" width "\\r\n .endr\n dec %%ecx\n jnz 1b\n vzeroupper"             \
               :                                                                                         \
               : "i"(kSteps)                                                                             \
               : "ecx", "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",    \
                 "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")

int multiply_and_add() {
  static const int64_t kFeatures = hone_cpu_features();
  if ((kFeatures & HONE_CPU_X86_64_V4) != 0) {
    HONE_MULTIPLY_ADDS("zmm");
    return 16;
  }
  if ((kFeatures & HONE_CPU_X86_64_V3) == 0) return 0;
  HONE_MULTIPLY_ADDS("ymm");
  return 8;
}
#endif

}  // namespace

double hone_sample_peak() {
  const double start = now_seconds();
  const int lanes = multiply_and_add();
  return 2.0 * kSteps * kChains * lanes / (now_seconds() - start);
}

}  // namespace hone::runner
