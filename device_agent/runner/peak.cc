#include "device_agent/runner/peak.h"

#include "device_agent/runner/timing.h"
#include "runtime/cpu.h"

namespace hone::runner {
namespace {

constexpr int kSteps = 8000;
constexpr int kChains = 12;  // Enough to cover the latency of two units.

// In assembly, so that no compiler folds or reorders it.
#define HONE_MULTIPLY_ADDS(width)                                                                        \
  asm volatile("vzeroall\n mov %0, %%ecx\n 1:\n .irp r,0,1,2,3,4,5,6,7,8,9,10,11\n vfmadd231ps %%" width \
               "14, %%" width "15, %%" width "\\r\n .endr\n dec %%ecx\n jnz 1b\n vzeroupper"             \
               :                                                                                         \
               : "i"(kSteps)                                                                             \
               : "ecx", "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",    \
                 "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")

}  // namespace

double hone_sample_peak() {
  static const int64_t kFeatures = hone_cpu_features();
  if ((kFeatures & HONE_CPU_X86_64_V3) == 0) return 0;
  const bool wide = (kFeatures & HONE_CPU_X86_64_V4) != 0;
  const double start = now_seconds();
  if (wide) {
    HONE_MULTIPLY_ADDS("zmm");
  } else {
    HONE_MULTIPLY_ADDS("ymm");
  }
  return 2.0 * kSteps * kChains * (wide ? 16 : 8) / (now_seconds() - start);
}

}  // namespace hone::runner
