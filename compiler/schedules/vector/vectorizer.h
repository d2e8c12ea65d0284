// Inside this folder: a definition's formulas as loads and vector arithmetic.
//
// An index that holds a Lanes' variable makes its element a vector: one load where the lanes are adjacent
// in memory, and a gather where they are not.
#pragma once

#include <map>
#include <unordered_map>

#include "compiler/expr/definition.h"
#include "compiler/loop/builder.h"
#include "compiler/schedules/vector/lanes.h"
#include "compiler/tasks/task.h"
#include "support/target.h"

namespace hone {

struct Memory {
  Expr address;
  Layout layout;
  bool invariant = true;  // Nothing writes it during this phase.
};

// One vector of a stage's elements.
struct Piece {
  Indices indices;
  Lanes lanes;
  Expr value;
};

class Vectorizer {
 public:
  // Places the task's inputs and its result at the kernel's operands.
  Vectorizer(loop::Builder& builder, const Task& task, const Target& target);

  const Memory& memory_of(int64_t tensor) const { return memories_.at(tensor); }
  const Target& target() const { return target_; }
  const Memory& output() const { return output_; }
  void place(int64_t tensor, Memory memory) { memories_[tensor] = std::move(memory); }
  // From now on every read of the tensor gives this value, whatever its indices.
  void hold(int64_t tensor, Expr value) { held_[tensor] = std::move(value); }

  // A vector of `lanes.count` values. Idle lanes read no memory and fail no check.
  Expr value(const Expr& formula, const Lanes& lanes = {});
  void store(const Memory& memory, const Indices& indices, const Expr& value, const Lanes& lanes = {});

  // Interleaves the computation of a few pieces at a time, to hide latency.
  void store(const Memory& memory, const std::vector<Piece>& pieces);

  // The epilogue: given the first stage's values, computes the later stages at the same indices, and stores
  // the result.
  void finish(std::vector<Piece> pieces);

 private:
  bool varies(const Expr& expr) const;
  Expr lower(const Expr& expr);
  Expr lower_node(const Expr& expr);
  Expr lower_index(const Expr& index);
  Expr lower_comparison(const Expr& expr);
  Expr lower_element(const Expr& expr);
  Expr address_of(const Memory& memory, const Expr& position, DType dtype);
  Expr at_first_lane(const Expr& index);
  void start(const Lanes& lanes);

  loop::Builder& b_;
  const Definition& definition_;
  Target target_;
  std::map<int64_t, Memory> memories_;
  Memory output_;
  std::map<int64_t, Expr> held_;
  Lanes lanes_;
  std::unordered_map<Expr, Expr, ExprHash> lowered_;
};

// Sets aside `bytes` more of a kernel's shared or local scratch, and gives their offset.
int64_t reserve(int64_t& scratch_bytes, const Expr& bytes);

}  // namespace hone
