// One GPU through CUDA's driver, with failures as errors that say what to do.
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
  // Throws bad input if there is no driver, or no such GPU. It takes none of the GPU's memory.
  explicit Gpu(int ordinal);

  // Makes the primary context this thread's, for as long as the process lives.
  void enter_context() const;

  const HoneCuda* calls() const { return &cuda_; }
  const HoneCuda* operator->() const { return &cuda_; }
  // Throws a CudaError, which says that it happened while `doing` something, unless `result` is success.
  void check(int result, const char* doing) const;

  int count() const;  // Of all the GPUs that the driver finds.
  std::string name() const;
  std::string uuid() const;
  int attribute(int number) const;
  int capability() const;
  Target target() const;       // The latest that it runs.
  int driver_version() const;  // CUDA 12.4 is 12040.

 private:
  HoneCuda cuda_{};
  int device_ = 0;
};

}  // namespace hone
