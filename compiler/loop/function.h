// The loop IR: statements over expressions with explicit vectors. What it says is what runs, so
// unrolling and vectorising happen while it is built, and LLVM adds neither.
#pragma once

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
  fail_if,  // Returns HONE_BAD_INPUT at once if any lane of args[0] is set.
};

struct Statement {
  Action action = Action::let;
  Expr variable;
  std::vector<Expr> args;
  std::vector<Statement> body;
  std::vector<Statement> otherwise;
};

// Has the signature of HonePhase, and returns HONE_OK at its end. Its variables' names are unique.
// Op::dimension reads the `dims` parameter.
struct Function {
  std::vector<Statement> body;
  std::set<int64_t> aligned_operands;  // To HONE_ALIGNMENT.
  // The body is compiled a second time, for the calls in which all of these are aligned too.
  std::set<int64_t> likely_aligned_operands;
};

// The other parameters, as the variables "shared", "local", "part" and "parts".
Expr shared_parameter();
Expr local_parameter();
Expr part_parameter();
Expr parts_parameter();

std::string to_string(const Function& function);

}  // namespace hone::loop
