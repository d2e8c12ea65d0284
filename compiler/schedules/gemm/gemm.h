// The choices of the GEMM family, and the kernel that they give.
#pragma once

#include "compiler/schedules/gemm/operands.h"

namespace hone {

struct GemmSchedule {
  int64_t side = 1;  // Of the squares of Winograd's algorithm, or 1 for none.
  OperandSchedule operands;
  NestSchedule nest;
  bool pack_b = false;
  Weights weights = Weights::whole;
};

// Lowers a GEMM by any algorithm but Winograd's convolution.
Kernel lower_direct(const Task& task, const Machine& machine, const GemmSchedule& schedule);

}  // namespace hone
