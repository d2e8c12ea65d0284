// Inside this folder: searches the sizes that the dynamic dimensions can take.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "compiler/expr/extents.h"

namespace hone {

// Maximises an integer expression by branch and bound. Interval arithmetic bounds it over a box, which is a
// range for each dimension. A box that cannot beat the best value so far is dropped, and any other is halved,
// down to single sizes if need be. A search gives up after about a second.
//
// For example, `first_positive` for n / 4 - 1 with n in 1..8 drops 1..4, 5..6 and 7, and finds n = 8.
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

  // The maximum over all sizes. Valid only if `is_complete` still holds afterwards.
  int64_t highest();

 private:
  using Box = std::vector<Range>;

  // One node of the value. A comparison has one operand, which it compares with 0.
  struct Instruction {
    Op op = Op::constant;
    int64_t integer = 0;  // For a dimension, its index in a Box.
    std::vector<size_t> operands;
    std::vector<int64_t> numbers;
  };

  size_t compile(const Expr& node, std::unordered_map<Expr, size_t, ExprHash>& places);
  Range bound_of(const Instruction& instruction, const Box& box) const;
  Range bound_over(const Box& box);
  Box largest() const;
  // Finds the box with the highest value above `best`, or with `first` any such box. Raises `best` to that
  // value.
  std::optional<Box> climb(int64_t& best, bool first);

  std::vector<Expr> dims_;
  std::vector<bool> linear_;  // Whether the value is linear in each dimension, and so peaks at an end.
  std::vector<Instruction> code_;
  std::vector<Range> bounds_;
  bool complete_ = true;
};

}  // namespace hone
