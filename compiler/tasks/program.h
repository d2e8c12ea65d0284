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
  std::vector<std::string> faults;  // Each way in which it can meet bad input: "node 'a': an index is..."
  Expr when;                        // If defined, it runs only at the dimensions for which this holds.
  int64_t block = 0;
};

struct Assignment {
  Expr dimension;  // A found one. A value outside its range fails the run, which goes on with the nearest.
  Expr value;
};

// Steps that run one after another, and the ending that follows them. An ending's expressions all see the
// dimensions as they were before it.
struct Block {
  std::optional<int64_t> read;  // A buffer with one int64, for which `value_read` stands in the assignments.
  std::vector<Assignment> assignments;
  Expr next;         // The number of the block to go on with. The run ends after the last.
  Expr repeats = 1;  // A guess at how often a run passes through it.
  // A run that has failed stops before it: it writes the state, or starts an iteration that the data asked
  // for.
  bool needs_success = false;
};

Expr value_read();

// Other steps that give the same result as some of a program's.
struct Offer {
  std::string name;               // What it does differently, in one word.
  std::vector<int64_t> replaces;  // Steps, each of whose results only the next one reads.
  std::vector<Step> steps;
  double sure_saving = 0;  // Bytes of memory traffic. Above 0 only if the untuned plan may take it.
};

struct ProgramPort {
  std::string name;
  TensorType type;
  ValueRange range;  // For an input: values that the model accepts, for timing it.
  std::optional<Quantization> quantization;
  std::vector<std::string> dim_names;  // These two are as in a graph's Port.
  std::string format;

  // The shape, with a bound in the place of each extent that depends on data.
  Shape bound(const std::vector<Expr>& found_dims) const;
};

struct Program {
  std::vector<ProgramPort> inputs;
  std::vector<ProgramPort> outputs;
  std::vector<Expr> dims;
  std::vector<Expr> found_dims;
  std::vector<Relation> relations;
  std::string precision = "fp32";
  std::vector<Size> sizes;  // That it is tuned at, by rising work.
  std::vector<Task> tasks;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;    // An output buffer may also be read by later steps.
  std::vector<Block> blocks;  // Steps are in the order of their blocks.
  std::vector<Offer> offers;
  // Under an error budget, each layer's name and precision.
  std::vector<std::pair<std::string, std::string>> layers;
  std::string options = "{}";  // That the model was imported with, as JSON.
  std::optional<Context> context;
};

// Fuses nodes into kernels, chooses each tensor's layout, and offers other ways. `Regions`
// makes the program that runs.
Program partition(const Graph& graph, const Target& target);

}  // namespace hone
