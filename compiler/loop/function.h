// The loop IR: statements over expressions with explicit vectors. What it says is what runs, so
// unrolling and vectorising happen while it is built, and LLVM adds neither.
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
  operand,   // Likewise to the address of operand number args[0].
  declare,   // The same, for a variable that `assign` may change.
  assign,    // variable = args[0]
  allocate,  // Binds `variable` to the address of args[0] bytes (a constant) of stack, aligned to 64.
  store,  // Writes args[1] to address args[0], or scatters it if that is a vector; args[2], if there, masks
          // it.
  prefetch,  // args[2] bytes from address args[0] into cache level args[1]. One line may be invalid.
  loop,      // for (variable = args[0]; variable < args[1]; ++variable) body
  branch,    // if (args[0]) body else otherwise
  call,     // Runs `body` as a function of its own, with shared, local, part, parts and the operands in args.
  fail_if,  // If any lane of args[0] is set, the function will return HONE_BAD_INPUT when it reaches its end.
  tile,     // The TileOp args[0] of tiles.h, on the other args.

  // On a GPU only.
  barrier,        // Waits for the whole block.
  start_copy,     // Of 16 bytes to address args[0]: from address args[1] if args[2], else zeros.
  commit_copies,  // Makes a group of the copies that this thread has started.
  await_copies,   // Until at most args[0] of its groups are on their way.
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

// How a GPU runs a function: each thread of each block runs all of it. `local` is the block's shared memory.
struct Grid {
  Expr blocks;
  int64_t threads = 0;  // Whole warps.
  int64_t block_bytes = 0;
  int64_t operands = 0;
  int64_t resident_blocks = 1;  // So many must fit in a multiprocessor's registers.
  int64_t least_registers = 0;  // With fewer, a thread is sure to spill.

  Expr block() const { return variable("block", {}, {0, std::max<int64_t>(blocks->range.max, 1) - 1}); }
  Expr thread() const { return variable("thread", {}, {0, threads - 1}); }
  bool operator==(const Grid&) const = default;
};

// Has the signature of HonePhase. Its variables' names are unique.
// Op::dimension reads the `dims` parameter.
struct Function {
  std::vector<Statement> body;
  std::set<int64_t> aligned_operands;  // To HONE_ALIGNMENT.
  // The body is compiled a second time, for the calls in which all of these are aligned too.
  std::set<int64_t> likely_aligned_operands;
  std::optional<Grid> grid;  // With one, it has the parameters that runtime/cuda/kernel.h names.

  bool operator==(const Function&) const = default;
};

// The other parameters, as the variables "shared", "local", "part" and "parts".
Expr shared_parameter();
Expr local_parameter();
Expr part_parameter();
Expr parts_parameter();
// On a GPU: HONE_GPU_COUNTERS words, for GpuOp::arrive.
Expr counters_parameter();

// One more than the position of the last dynamic dimension that it reads.
int64_t count_dimensions(const Function& function);

std::string to_string(const Function& function);

// Its loops and branches, with the statements between them counted.
std::string outline_of(const Function& function);

}  // namespace hone::loop
