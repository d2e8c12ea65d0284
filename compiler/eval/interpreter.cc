// Interprets a definition one stage at a time. A stage's body is flattened into a tape: a list of its
// distinct subexpressions, operands first. Each instruction then runs over a batch of up to kBatch index
// tuples, which amortises the dispatch. For y[i] = sum over r of x[i, r] * x[i, r], the tape is a read and a
// multiply, and a batch holds consecutive (i, r) pairs. Float reductions accumulate in float64.
#include "compiler/eval/interpreter.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "compiler/eval/scalar_ops.h"
#include "compiler/expr/rewrite.h"
#include "support/error.h"

namespace hone {
namespace {

constexpr size_t kBatch = 512;

std::vector<int64_t> extents_of(const Shape& shape, std::span<const int64_t> dims) {
  std::vector<int64_t> extents;
  for (const Expr& extent : shape) extents.push_back(evaluate_extent(extent, dims));
  return extents;
}

// Converts a row-major position to indices. Stepping to the next position needs no division.
class Odometer {
 public:
  explicit Odometer(std::vector<int64_t> extents) : extents_(std::move(extents)), indices_(extents_.size()) {}

  const std::vector<int64_t>& at(int64_t position) {
    if (position == position_ + 1) {
      for (size_t axis = extents_.size(); axis-- > 0;) {
        if (++indices_[axis] < extents_[axis]) break;
        indices_[axis] = 0;
      }
    } else if (position != position_) {
      int64_t rest = position;
      for (size_t axis = extents_.size(); axis-- > 0; rest /= extents_[axis])
        indices_[axis] = rest % extents_[axis];
    }
    position_ = position;
    return indices_;
  }

 private:
  std::vector<int64_t> extents_;
  std::vector<int64_t> indices_;
  int64_t position_ = 0;
};

template <typename T>
T combined(Reduction reduction, T total, T value) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  switch (reduction) {
    case Reduction::sum: return static_cast<T>(static_cast<Wrapping>(total) + static_cast<Wrapping>(value));
    case Reduction::product:
      return static_cast<T>(static_cast<Wrapping>(total) * static_cast<Wrapping>(value));
    case Reduction::max: return value > total || std::isnan(value) ? value : total;
    case Reduction::min: return value < total || std::isnan(value) ? value : total;
    case Reduction::none: break;
  }
  return value;
}

class Interpreter {
 public:
  Interpreter(const Definition& definition, std::vector<Tensor> inputs, std::span<const int64_t> dims)
      : definition_(definition), dims_(dims), tensors_(std::move(inputs)) {
    ensure(tensors_.size() == definition.inputs.size(), "each input of a definition has a tensor");
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const TensorType& type = definition.inputs[i];
      if (tensors_[i].dtype() != type.dtype || tensors_[i].shape() != extents_of(type.shape, dims)) {
        throw bad_input("input " + std::to_string(i) + " is not a " + to_string(type));
      }
    }
    for (const Stage& stage : definition.stages) {
      tensors_.emplace_back(stage.type.dtype, extents_of(stage.type.shape, dims));
    }
    known_.resize(tensors_.size());
  }

  const Tensor& compute_all() {
    for (size_t tensor = definition_.inputs.size(); tensor < tensors_.size(); ++tensor) {
      compute_stage(tensor, tensors_[tensor].size(), [](int64_t i) { return i; });
    }
    return tensors_.back();
  }

  // Computes the result at these positions only. Earlier stages are computed on demand, where they are read.
  const Tensor& compute_some(std::span<const int64_t> positions) {
    for (size_t tensor = definition_.inputs.size(); tensor < tensors_.size(); ++tensor) {
      known_[tensor].resize(tensors_[tensor].size());
    }
    demand(tensors_.size() - 1, positions);
    return tensors_.back();
  }

 private:
  struct Instruction {
    Expr node;
    std::vector<const Column*> operands;
    Column* result = nullptr;
  };

  struct Tape {
    std::unordered_map<Expr, Column, ExprHash> columns;
    std::vector<Instruction> instructions;
  };

  Tape record(const Expr& body) const {
    Tape tape;
    visit(body, [&](const Expr& node) {
      Column& column = tape.columns[node] = Column(node->type.dtype, kBatch);
      if (node->op == Op::constant || node->op == Op::dimension) {
        std::ranges::fill(column.integers,
                          node->op == Op::constant ? node->integer : evaluate_extent(node, dims_));
        std::ranges::fill(column.reals, node->real);
      } else if (node->op != Op::variable) {
        tape.instructions.push_back({node, {}, &column});
        for (const Expr& arg : node->args) tape.instructions.back().operands.push_back(&tape.columns.at(arg));
      }
    });
    return tape;
  }

  void demand(size_t tensor, std::span<const int64_t> positions) {
    std::vector<bool>& known = known_[tensor];
    if (known.empty()) return;
    std::vector<int64_t> missing;
    for (const int64_t position : positions) {
      if (position < 0 || known.at(position)) continue;
      known[position] = true;
      missing.push_back(position);
    }
    if (!missing.empty()) compute_stage(tensor, std::ssize(missing), [&](int64_t i) { return missing[i]; });
  }

  void read(const Instruction& instruction, size_t count) {
    const Tensor& tensor = tensors_[instruction.node->integer];
    const std::vector<int64_t>& valid = instruction.operands[0]->integers;
    std::vector<int64_t> positions(count);
    bool inside = true;
    for (size_t axis = 0; axis < tensor.shape().size(); ++axis) {
      const std::vector<int64_t>& index = instruction.operands[axis + 2]->integers;
      const uint64_t extent = tensor.shape()[axis];
      for (size_t i = 0; i < count; ++i) {
        inside &= valid[i] == 0 || static_cast<uint64_t>(index[i]) < extent;
        positions[i] = valid[i] == 0 ? -1 : static_cast<int64_t>(positions[i] * extent + index[i]);
      }
    }
    ensure(inside, "a definition reads inside its tensors");
    demand(instruction.node->integer, positions);

    const Column& otherwise = *instruction.operands[1];
    Column& result = *instruction.result;
    const float* singles = tensor.dtype() == DType::float32 ? tensor.elements<float>().data() : nullptr;
    for (size_t i = 0; i < count; ++i) {
      if (result.reals.empty()) {
        result.integers[i] = valid[i] == 0 ? otherwise.integers[i] : tensor.integer_at(positions[i]);
      } else if (valid[i] == 0) {
        result.reals[i] = otherwise.reals[i];
      } else {
        result.reals[i] = singles != nullptr ? singles[positions[i]] : tensor.real_at(positions[i]);
      }
    }
  }

  void play(const Tape& tape, size_t count) {
    for (const Instruction& instruction : tape.instructions) {
      if (instruction.node->op == Op::element) {
        read(instruction, count);
      } else {
        compute(instruction.node, instruction.operands, count, *instruction.result);
      }
    }
  }

  // Computes the elements at position_of(0..count-1). Each entry of a batch is one reduction term of one
  // element.
  template <typename Positions>
  void compute_stage(size_t number, int64_t count, const Positions& position_of) {
    const Stage& stage = definition_.stages[number - definition_.inputs.size()];
    Tensor& tensor = tensors_[number];
    Tape tape = record(stage.body);
    const auto columns_of = [&](const Indices& axes) {
      std::vector<int64_t*> columns;
      for (const Expr& axis : axes) {
        columns.push_back(tape.columns.try_emplace(axis, DType::int64, kBatch).first->second.integers.data());
      }
      return columns;
    };
    const std::vector<int64_t*> axes = columns_of(stage.axes);
    const std::vector<int64_t*> reduce_axes = columns_of(stage.reduce_axes);
    Odometer element(tensor.shape());
    Odometer term(extents_of(stage.reduce_shape, dims_));
    const int64_t terms = evaluate_extent(element_count(stage.reduce_shape), dims_);

    const Expr identity = identity_of(stage.reduction, {tensor.dtype()});
    const Column& values = tape.columns.at(stage.body);
    float* singles = tensor.dtype() == DType::float32 ? tensor.elements<float>().data() : nullptr;
    double real_total = identity->real;
    int64_t integer_total = identity->integer;
    int64_t written = 0;
    const auto write = [&] {
      const int64_t position = position_of(written++);
      if (singles != nullptr) {
        singles[position] = static_cast<float>(real_total);
      } else if (values.reals.empty()) {
        tensor.set_integer(position, integer_total);
      } else {
        tensor.set_real(position, real_total);
      }
      real_total = identity->real;
      integer_total = identity->integer;
    };

    int64_t next_element = 0;
    int64_t next_term = 0;
    int64_t terms_taken = 0;
    while (terms > 0 && next_element < count) {
      size_t size = 0;
      for (; size < kBatch && next_element < count; ++size) {
        const std::vector<int64_t>& i = element.at(position_of(next_element));
        const std::vector<int64_t>& r = term.at(next_term);
        for (size_t axis = 0; axis < i.size(); ++axis) axes[axis][size] = i[axis];
        for (size_t axis = 0; axis < r.size(); ++axis) reduce_axes[axis][size] = r[axis];
        if (++next_term < terms) continue;
        next_term = 0;
        ++next_element;
      }
      play(tape, size);
      for (size_t i = 0; i < size; ++i) {
        if (!values.reals.empty()) {
          real_total = combined(stage.reduction, real_total, values.reals[i]);
        } else if (tensor.dtype() == DType::uint64) {
          integer_total = combined<uint64_t>(stage.reduction, integer_total, values.integers[i]);
        } else {
          integer_total = combined(stage.reduction, integer_total, values.integers[i]);
        }
        if (++terms_taken < terms) continue;
        terms_taken = 0;
        write();
      }
    }
    for (int64_t left = count - written; left > 0; --left) write();
  }

  const Definition& definition_;
  std::span<const int64_t> dims_;
  std::vector<Tensor> tensors_;
  // For each tensor, which elements have been computed. Empty for a tensor that is complete before it is
  // read.
  std::vector<std::vector<bool>> known_;
};

}  // namespace

Tensor evaluate(const Definition& definition, const std::vector<Tensor>& inputs,
                std::span<const int64_t> dims) {
  return Interpreter(definition, inputs, dims).compute_all();
}

Tensor evaluate_at(const Definition& definition, const std::vector<Tensor>& inputs,
                   std::span<const int64_t> positions, std::span<const int64_t> dims) {
  const Tensor all = Interpreter(definition, inputs, dims).compute_some(positions);
  Tensor some(all.dtype(), {std::ssize(positions)});
  const int64_t width = size_of(all.dtype());
  for (size_t i = 0; i < positions.size(); ++i) {
    std::ranges::copy(all.bytes().subspan(positions[i] * width, width), some.bytes().begin() + i * width);
  }
  return some;
}

}  // namespace hone
