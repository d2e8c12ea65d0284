// A graph as kernel calls over buffers, in blocks that may branch and loop.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/tasks/task.h"
#include "compiler/tasks/trial_ranges.h"
#include "support/target.h"

namespace hone {

enum class Storage : uint8_t {
  input,
  output,
  constant,
  temporary,  // Written once. A pass may move it, or fuse it away.
  pinned,     // A temporary that passes leave alone: several steps write it, or a block's ending reads it.
  state,      // Lasts from run to run, and starts as zeros.
  generator,  // State that starts with the session's seed.
  cache       // State that is never cleared, because a run reads only the positions that were written.
};

struct Buffer {
  Storage storage = Storage::temporary;
  int64_t port = 0;   // Which input or output.
  int64_t bytes = 0;  // At the largest dimensions.
  Tensor contents;    // Of a constant: its memory, to be read through the operand's layout.
  // The bytes that its kernels write, as an expression of the dimensions. Undefined if they have no one size.
  Expr written_bytes;
};

struct Argument {
  int64_t buffer = 0;
  int64_t byte_offset = 0;  // 0 for a constant.
  Expr shift;               // If defined, further bytes that depend on found dimensions.
};

struct Step {
  int64_t task = 0;
  std::vector<Argument> arguments;  // The task's inputs, then its output.
  std::vector<std::string> nodes;   // The names of the graph's nodes that it computes.
  std::vector<std::string> faults;  // Messages for the bad input that it can detect: "node 'a': an index..."
  Expr when;                        // If defined, it runs only at the dimensions for which this holds.
  int64_t block = 0;
};

struct Assignment {
  Expr dimension;  // A found dimension. A value outside its range sets the error status and is clamped.
  Expr value;
};

// A basic block: steps that run in order, and then an ending that assigns found dimensions and jumps. The
// ending's expressions all see the dimensions as they were before any of its assignments.
struct Block {
  std::optional<int64_t> read;  // A buffer with one int64, which the assignments read as `value_read()`.
  std::vector<Assignment> assignments;
  Expr next;         // The number of the block to go on with. The run ends after the last.
  Expr repeats = 1;  // A guess at how often a run passes through it.
  // Whether a run that has failed stops before this block. Set if the block writes the state, or starts an
  // iteration of a loop whose trip count depends on data.
  bool needs_success = false;
};

Expr value_read();

// An alternative to some of a program's steps, with the same result: a fusion, or another layout.
struct Offer {
  std::string name;               // What it does differently, in one word.
  std::vector<int64_t> replaces;  // Step numbers. Each step's result is read only by the next.
  std::vector<Step> steps;
  double sure_saving = 0;  // Bytes of memory traffic saved. Above 0 only if the untuned plan may take it.
};

struct ProgramPort {
  std::string name;
  TensorType type;
  ValueRange range;  // For an input: values that the model accepts, for timing it.
  std::optional<Quantization> quantization;
  std::vector<std::string> dim_names;  // These two are as in a graph's Port.
  std::string format;

  // The shape, with each data-dependent extent replaced by its upper bound.
  Shape bound(const std::vector<Expr>& found_dims) const;
};

struct Program {
  std::vector<ProgramPort> inputs;
  std::vector<ProgramPort> outputs;
  std::vector<Expr> dims;
  std::vector<Expr> found_dims;
  std::vector<Relation> relations;
  std::string precision = "fp32";
  std::vector<Size> sizes;  // The sizes to tune at, the least work first.
  std::vector<Task> tasks;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;    // An output buffer may also be read by later steps.
  std::vector<Block> blocks;  // Steps are in the order of their blocks.
  std::vector<Offer> offers;
  // Under an error budget, each layer's name and precision.
  std::vector<std::pair<std::string, std::string>> layers;
  std::string options = "{}";  // The import options, as JSON.
  std::optional<Context> context;
};

// Fuses nodes into kernels, chooses each tensor's layout, and lists alternatives as offers. `Regions` makes
// the program that runs.
Program partition(const Graph& graph, const Target& target);

}  // namespace hone
