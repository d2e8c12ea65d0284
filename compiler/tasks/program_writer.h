// Inside this folder: appends buffers, steps and blocks to a program.
#pragma once

#include <functional>
#include <map>

#include "compiler/tasks/program.h"

namespace hone {

// Where a tensor lies.
struct Place {
  int64_t buffer = 0;
  TensorType type;
  Layout layout;
};

int64_t operand_alignment(const Target& target);

class ProgramWriter {
 public:
  ProgramWriter(Program& program, const Target& target);

  const Target& target() const { return target_; }
  Program& program() { return program_; }

  // A new buffer, for a dense row-major tensor.
  Place add_place(const TensorType& type, Storage storage = Storage::temporary, int64_t port = 0);

  // A step that writes a new temporary, in the layout that `choose` gives for its operands. An empty result
  // takes no step.
  Place add_step(const Operator& anchor, Definition definition, const std::vector<Place>& inputs,
                 const std::function<Layout(const std::vector<Operand>&)>& choose, Step step);

  Place add_copy(const Place& from, const AxisOrder& order, const std::string& name);
  // Equal constants share a buffer, in whichever branches they are.
  Place add_constant(const Node& constant);

  void copy_to(const Place& from, const Place& to, const std::string& name);

  // Copies to a dense row-major tensor that starts at element `start` of the buffer, which grows to hold it.
  void copy_into(const Place& from, int64_t buffer, const Expr& start, const std::string& name);

  // The block that new steps join.
  int64_t block_number() const { return std::ssize(program_.blocks) - 1; }
  Block& block(int64_t number) { return program_.blocks[number]; }
  // Ends the current block, which falls through to a new one. Returns the ended block's number.
  int64_t end_block();

 private:
  std::pair<Operand, Argument> operand_at(Place place) const;
  std::vector<Operand> take_inputs(const Operator& anchor, const std::vector<Place>& inputs,
                                   Step& step) const;
  void append(const Operator& anchor, Definition definition, std::vector<Operand> inputs, const Place& result,
              Step step);

  Program& program_;
  const Target& target_;
  std::multimap<size_t, int64_t> constants_;  // Buffers, by hash.
};

}  // namespace hone
