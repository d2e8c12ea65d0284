// One GPU, through the CUDA driver API. Failures become errors that tell the user what to do.
#pragma once

#include <string>

#include "runtime/cuda/driver.h"
#include "support/error.h"
#include "support/target.h"

namespace hone {

struct CudaError : Error {
  CudaError(int code, const std::string& message) : Error(Fault::failure, message), result(code) {}

  int result;
};

class Gpu {
 public:
  // Throws bad input if there is no driver, or no such GPU. Allocates none of the GPU's memory.
  explicit Gpu(int ordinal);

  // Makes the primary context current on this thread. The context is never released.
  void enter_context() const;

  const HoneCuda* calls() const { return &cuda_; }
  const HoneCuda* operator->() const { return &cuda_; }
  // Throws a CudaError unless `result` is success. `doing` names the operation for the message.
  void check(int result, const char* doing) const;

  int count() const;  // How many GPUs the driver finds.
  std::string name() const;
  std::string uuid() const;
  int attribute(int number) const;
  int capability() const;
  Target target() const;       // The newest target that this GPU runs.
  int driver_version() const;  // CUDA 12.4 is 12040.

 private:
  HoneCuda cuda_{};
  int device_ = 0;
};

}  // namespace hone
