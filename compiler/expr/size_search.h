// Inside this folder: looking through the sizes that the dynamic dimensions can take.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "compiler/expr/extents.h"

namespace hone {

// Branch and bound. Interval arithmetic bounds a value over a box of sizes, and a box that the bound does not
// rule out is halved, down to single sizes if need be. A search gives up after about a second.
class SizeSearch {
 public:
  // The value is a scalar int64.
  explicit SizeSearch(const Expr& value);

  // False if the value is not index arithmetic over dimensions, or once a search has given up.
  bool is_complete() const { return complete_; }

  // Whether the value is positive with every dimension at its largest.
  bool is_positive_at_largest();

  // A size at which the value is positive. Smaller sizes are tried first.
  std::optional<SizeOfDims> first_positive();

  // Meaningless unless the search is complete afterwards.
  int64_t highest();

 private:
  using Box = std::vector<Range>;

  // One node of the value. A comparison has one operand, which it compares with 0.
  struct Instruction {
    Op op = Op::constant;
    int64_t integer = 0;  // For a dimension, its place in a box.
    std::vector<size_t> operands;
    std::vector<int64_t> numbers;
  };

  size_t compile(const Expr& node, std::unordered_map<Expr, size_t, ExprHash>& places);
  Range bound_of(const Instruction& instruction, const Box& box) const;
  Range bound_over(const Box& box);
  Box largest() const;
  // The size of the highest value over `best`, or with `first` of any such value. Raises `best` to it.
  std::optional<Box> climb(int64_t& best, bool first);

  std::vector<Expr> dims_;
  std::vector<bool> linear_;  // Along such a dimension, the value is highest at one of the ends.
  std::vector<Instruction> code_;
  std::vector<Range> bounds_;
  bool complete_ = true;
};

}  // namespace hone
