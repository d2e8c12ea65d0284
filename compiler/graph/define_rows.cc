// Reductions, softmax and layer norm. A row is a set of elements whose indices differ only along the reduced
// axes. Every stage keeps the input's rank: one with a single value for each row has extent 1 on those axes.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "compiler/graph/definitions.h"
#include "compiler/graph/shapes.h"
#include "support/error.h"

namespace hone::op {
namespace {

using Body = std::function<Expr(const Indices&)>;

class Rows {
 public:
  Rows(Definition& definition, std::vector<int64_t> axes, int64_t inputs = 1)
      : definition_(definition), axes_(std::move(axes)) {
    check_input_count(definition.inputs, inputs);
    reduced_ = definition.inputs[0].shape;
    for (const int64_t axis : axes_) {
      check_axis(axis, definition.inputs[0]);
      row_.push_back(reduced_[axis]);
      reduced_[axis] = 1;
    }
  }

  Expr length() const { return element_count(row_); }

  // These three each add a stage. `body` gets the indices of an element, or in `map_rows` those of a row.
  int64_t reduce(Reduction reduction, const Body& body) {
    return definition_.add(reduce_stage(reduced_, reduction, row_, [&](Indices i, const Indices& r) {
      for (size_t k = 0; k < axes_.size(); ++k) i[axes_[k]] = r[k];
      return body(i);
    }));
  }
  int64_t map_rows(const Body& body) { return definition_.add(map_stage(reduced_, body)); }
  int64_t map(const Body& body) { return definition_.add(map_stage(definition_.inputs[0].shape, body)); }

  // Reads a tensor that has one value for each row, at the row that contains element `i`.
  Expr of_row(int64_t tensor, Indices i) const {
    for (const int64_t axis : axes_) i[axis] = 0;
    return definition_.at(tensor, i);
  }

 private:
  Definition& definition_;
  std::vector<int64_t> axes_;
  Shape row_;
  Shape reduced_;
};

Expr reciprocal(const Expr& value) { return integer(1, value->type) / value; }

// An integer mean that rounds toward zero and cannot overflow. Narrow integers are summed in 64 bits. A
// 64-bit integer is first divided by the count, and the quotients and remainders are summed separately.
void add_integer_mean(Rows& rows, const Definition& definition) {
  constexpr int64_t kMostTerms = int64_t{1} << 31;
  if (rows.length()->range.max > kMostTerms) throw bad_input("a mean of integers takes at most 2^31 of them");
  const DType dtype = definition.inputs[0].dtype;
  const DType wide = dtype == DType::uint64 ? dtype : DType::int64;
  const auto term = [&](const Indices& i) { return cast(wide, definition.at(0, i)); };
  const auto quotient = [&](const Expr& value) { return divide_by_count(value, rows.length()); };
  const auto remainder = [&](const Expr& value) {
    return value - quotient(value) * cast(wide, rows.length());
  };
  const auto finish = [&](const Expr& mean) {
    return require(Requirement::nonzero_divisor, rows.length() > 0, cast(dtype, mean));
  };
  if (dtype != wide) {
    const int64_t total = rows.reduce(Reduction::sum, term);
    rows.map_rows([&](const Indices& i) { return finish(quotient(rows.of_row(total, i))); });
    return;
  }
  const int64_t wholes = rows.reduce(Reduction::sum, [&](const Indices& i) { return quotient(term(i)); });
  const int64_t rests = rows.reduce(Reduction::sum, [&](const Indices& i) { return remainder(term(i)); });
  rows.map_rows([&](const Indices& i) {
    const Expr whole = rows.of_row(wholes, i) + quotient(rows.of_row(rests, i));
    const Expr rest = remainder(rows.of_row(rests, i));
    return finish(select(whole > 0 && rest < 0, whole - 1, select(whole < 0 && rest > 0, whole + 1, whole)));
  });
}

}  // namespace

void add_stages(const Reduce& op, Definition& definition) {
  ensure(op.reduction != Reduction::none && (!op.mean || op.reduction == Reduction::sum),
         "a Reduce has a reduction, and a mean is a sum");
  if (std::ranges::adjacent_find(op.axes, std::greater_equal{}) != op.axes.end()) {
    throw bad_input(fmt::format("the axes [{}] repeat or are out of order", fmt::join(op.axes, ", ")));
  }
  Rows rows(definition, op.axes, op.term.defined() ? std::ssize(definition.inputs) : 1);
  if (op.mean && !is_float(definition.inputs[0].dtype)) return add_integer_mean(rows, definition);
  const int64_t total = rows.reduce(op.reduction, [&](const Indices& i) {
    return op.term.defined() ? apply_formula({"term", op.term}, elements_at(definition, i))
                             : definition.at(0, i);
  });
  if (!op.mean) return;
  rows.map_rows([&](const Indices& i) { return divide_by_count(rows.of_row(total, i), rows.length()); });
}

void add_stages(const Softmax& op, Definition& definition) {
  Rows rows(definition, {op.axis});
  check_float(definition.inputs[0]);
  const int64_t peak = rows.reduce(Reduction::max, [&](const Indices& i) { return definition.at(0, i); });
  // The min with 0 changes no value, but lets the code for exp assume that it cannot overflow.
  const int64_t powers = rows.map(
      [&](const Indices& i) { return apply(Op::exp, {min(definition.at(0, i) - rows.of_row(peak, i), 0)}); });
  const int64_t total =
      rows.reduce(Reduction::sum, [&](const Indices& i) { return definition.at(powers, i); });
  const int64_t scale = rows.map_rows([&](const Indices& i) { return reciprocal(rows.of_row(total, i)); });
  rows.map([&](const Indices& i) { return definition.at(powers, i) * rows.of_row(scale, i); });
}

void add_stages(const LayerNorm& op, Definition& definition) {
  check_input_count(definition.inputs, 1);
  const TensorType& input = definition.inputs[0];
  check_float(input);
  check_axis(op.axis, input);
  std::vector<int64_t> axes(rank_of(input) - op.axis);
  std::iota(axes.begin(), axes.end(), op.axis);
  Rows rows(definition, axes);
  const int64_t total = rows.reduce(Reduction::sum, [&](const Indices& i) { return definition.at(0, i); });
  const auto centred = [&](const Indices& i) {
    return definition.at(0, i) - divide_by_count(rows.of_row(total, i), rows.length());
  };
  const int64_t squares =
      rows.reduce(Reduction::sum, [&](const Indices& i) { return centred(i) * centred(i); });
  const int64_t scale = rows.map_rows([&](const Indices& i) {
    const Expr variance = divide_by_count(rows.of_row(squares, i), rows.length());
    return reciprocal(apply(Op::sqrt, {variance + real(op.epsilon, {input.dtype})}));
  });
  rows.map([&](const Indices& i) { return centred(i) * rows.of_row(scale, i); });
}

}  // namespace hone::op
