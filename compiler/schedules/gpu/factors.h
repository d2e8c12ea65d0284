// Inside this folder: the factors, A and B, of a matmul or a convolution, as matrices with K along one side.
// A convolution's A is the im2col view of its data, and is never stored.
#pragma once

#include "compiler/schedules/gemm/view.h"
#include "compiler/schedules/gpu/elements.h"

namespace hone::gpu {

// The type of the elements that a GEMM multiplies.
enum class Numbers : uint8_t { floats, integers, bytes, halves, bfloats, tf32 };

inline bool needs_tensor_cores(Numbers numbers) { return numbers >= Numbers::halves; }

// What float32 operands are rounded to under this arithmetic.
Numbers numbers_of_floats(op::Arithmetic arithmetic);

// Whether `cp.async` can copy operands into shared memory.
inline bool has_async_copies(const Target& target) { return target.capability >= 80; }

std::optional<Numbers> numbers_of(const Task& task);
DType staged_dtype(Numbers numbers);  // In shared memory.

// The task as a GEMM: its rows, columns and batches, with all of K as one axis.
GemmView product_on_gpu(const Task& task);

struct Factor {
  int64_t input = 0;
  Expr lines;               // Its rows if it is the left one, else its columns.
  Expr depth;               // Past this it is 0.
  bool is_along_k = true;   // Whether shared memory holds it with k innermost.
  bool is_rounded = false;  // To tf32.
  // A read of the input. It may be given a k past the depth if `valid` is false there.
  std::function<Expr(const Expr& valid, const Expr& batch, const Expr& line, const Expr& k)> read;
};

Factor factor_of(const Task& task, int64_t input, Numbers numbers);

// A constant right factor comes converted, padded to whole vectors and transposed as its engine likes. No
// knob changes that, so a kernel's variants share one copy.
bool is_packed(const Task& task, int64_t input);
Factor pack(const Task& task, const Factor& factor, Numbers numbers, Kernel& kernel, Placed& placed);

// Whether the factor is float32 that tensor cores take rounded, and is not packed.
bool needs_rounding(const Task& task, int64_t input, Numbers numbers);

// Adds a launch that rounds such a factor's tensor once, where each block that reads it would do so again.
Factor convert_first(const Task& task, const Target& target, Factor factor, Numbers numbers, Kernel& kernel,
                     Placed& placed);

}  // namespace hone::gpu
