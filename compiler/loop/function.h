// The loop IR: statements over expressions with explicit vectors. The generators unroll and vectorise as they
// build it, and LLVM does neither.
#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "compiler/expr/expr.h"

namespace hone::loop {

enum class Action : uint8_t {
  let,       // Binds `variable` to args[0], until the end of the enclosing block.
  operand,   // Binds `variable` to the address of operand number args[0].
  declare,   // Like `let`, for a variable that `assign` may change.
  assign,    // variable = args[0]
  allocate,  // Binds `variable` to the address of args[0] bytes (a constant) of stack, aligned to 64.
  store,     // Writes args[1] to address args[0] (a vector scatters), under the optional mask args[2].
  // Prefetches args[2] bytes at address args[0] into cache level args[1]. If that is a single cache line, the
  // address may be invalid.
  prefetch,
  loop,     // for (variable = args[0]; variable < args[1]; ++variable) body
  branch,   // if (args[0]) body else otherwise
  call,     // Calls `body` as a separate function. The args are shared, local, part, parts and operands.
  fail_if,  // If any lane of args[0] is set, the function will return HONE_BAD_INPUT when it reaches its end.
  tile,     // An AMX instruction: the TileOp args[0] (see tiles.h), applied to the other args.

  // On a GPU only.
  barrier,        // Waits for all threads of the block.
  start_copy,     // Copies 16 bytes asynchronously to args[0]: from args[1] if args[2], else zeros.
  commit_copies,  // Makes a group of the copies that this thread has started.
  await_copies,   // Waits until at most args[0] of this thread's groups are in flight.
};

struct Statement {
  Action action = Action::let;
  Expr variable;
  std::vector<Expr> args;
  std::vector<Statement> body;
  std::vector<Statement> otherwise;

  bool operator==(const Statement&) const = default;
};

inline constexpr int64_t kWarp = 32;             // Threads.
inline constexpr int64_t kRegisterFile = 65536;  // The registers of a multiprocessor.

// A GPU launch configuration. Every thread of every block runs the whole function, and `local` is the block's
// shared memory.
struct Grid {
  Expr blocks;
  int64_t threads = 0;  // Per block; a multiple of kWarp.
  int64_t block_bytes = 0;
  int64_t operands = 0;
  int64_t resident_blocks = 1;  // This many blocks must fit in a multiprocessor's registers at once.
  int64_t least_registers = 0;  // Per thread. With fewer registers, it is sure to spill.

  Expr block() const { return variable("block", {}, {0, std::max<int64_t>(blocks->range.max, 1) - 1}); }
  Expr thread() const { return variable("thread", {}, {0, threads - 1}); }
  bool operator==(const Grid&) const = default;
};

// One phase of a kernel, with the signature of HonePhase (runtime/kernel_abi.h). Its variables' names are
// unique. Op::dimension reads the `dims` parameter.
struct Function {
  std::vector<Statement> body;
  std::set<int64_t> aligned_operands;  // Operands that are always aligned to HONE_ALIGNMENT.
  // The body is compiled a second time, for the calls in which all of these are aligned too.
  std::set<int64_t> likely_aligned_operands;
  std::optional<Grid> grid;  // Set for a GPU, whose parameters are those in runtime/cuda/kernel.h.

  bool operator==(const Function&) const = default;
};

// HonePhase's other parameters, as the variables "shared", "local", "part" and "parts".
Expr shared_parameter();
Expr local_parameter();
Expr part_parameter();
Expr parts_parameter();
// On a GPU: the address of HONE_GPU_COUNTERS 32-bit counters, for GpuOp::arrive.
Expr counters_parameter();

// One more than the highest position in `dims` that the function reads.
int64_t count_dimensions(const Function& function);

std::string to_string(const Function& function);

// A summary that shows the loops and branches, and only counts the statements between them.
std::string outline_of(const Function& function);

}  // namespace hone::loop
