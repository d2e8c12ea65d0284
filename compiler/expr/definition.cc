#include "compiler/expr/definition.h"

#include <algorithm>
#include <array>
#include <limits>

#include "compiler/expr/rewrite.h"
#include "support/error.h"

namespace hone {
namespace {

Indices axes_over(const Shape& shape, const std::string& prefix) {
  Indices axes;
  for (const Expr& extent : shape) {
    axes.push_back(
        variable(prefix + std::to_string(axes.size()), {}, {0, std::max<int64_t>(extent->range.max, 1) - 1}));
  }
  return axes;
}

Expr extreme_of(Type type, bool highest) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (is_float(type.dtype)) return real(highest ? kInfinity : -kInfinity, type);
  if (!is_signed_integer(type.dtype)) return integer(highest ? -1 : 0, type);
  const int64_t top = std::numeric_limits<int64_t>::max() >> (64 - 8 * size_of(type.dtype));
  return integer(highest ? top : -top - 1, type);
}

std::string list_of(const Indices& indices) {
  std::string text;
  for (const Expr& index : indices) text += (text.empty() ? "" : ", ") + to_string(index);
  return text;
}

}  // namespace

Shape shape_of(const std::vector<int64_t>& extents) { return {extents.begin(), extents.end()}; }

Expr element_count(const Shape& shape) {
  Expr count = 1;
  for (const Expr& extent : shape) count = count * extent;
  return count;
}

std::optional<std::vector<int64_t>> static_extents(const Shape& shape) {
  std::vector<int64_t> extents;
  for (const Expr& extent : shape) {
    if (!extent.as_integer()) return std::nullopt;
    extents.push_back(extent->integer);
  }
  return extents;
}

Expr flatten(const Indices& indices, const Shape& shape) {
  Expr position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + indices[axis];
  return position;
}

// Each quotient appears in two neighbouring indices, so `flatten` cancels them all again.
Indices unflatten(const Expr& position, const Shape& shape) {
  Indices indices(shape.size(), 0);
  const auto outermost = static_cast<size_t>(
      std::ranges::find_if(shape, [](const Expr& extent) { return !extent.is(1); }) - shape.begin());
  Expr inner = position;
  for (size_t axis = shape.size(); axis-- > outermost;) {
    const Expr outer = axis == outermost ? 0 : inner / shape[axis];
    indices[axis] = inner - outer * shape[axis];
    inner = outer;
  }
  return indices;
}

Expr identity_of(Reduction reduction, Type type) {
  if (reduction == Reduction::max || reduction == Reduction::min) {
    return extreme_of(type, reduction == Reduction::min);
  }
  return integer(reduction == Reduction::product ? 1 : 0, type);
}

Expr combine(Reduction reduction, const Expr& total, const Expr& value) {
  switch (reduction) {
    case Reduction::sum: return total->type.dtype == DType::boolean ? total || value : total + value;
    case Reduction::product: return total * value;
    case Reduction::max: return max_or_nan(total, value);
    case Reduction::min: return min_or_nan(total, value);
    case Reduction::none: break;
  }
  return value;
}

Stage map_stage(const Shape& shape, const std::function<Expr(const Indices& i)>& body) {
  return reduce_stage(shape, Reduction::none, {}, [&](const Indices& i, const Indices&) { return body(i); });
}

Stage reduce_stage(const Shape& shape, Reduction reduction, const Shape& reduce_shape,
                   const std::function<Expr(const Indices& i, const Indices& r)>& body) {
  Stage stage{.axes = axes_over(shape, "i"),
              .reduction = reduction,
              .reduce_shape = reduce_shape,
              .reduce_axes = axes_over(reduce_shape, "r")};
  stage.body = body(stage.axes, stage.reduce_axes);
  stage.type = {stage.body->type.dtype, shape};
  return stage;
}

int64_t Definition::add(Stage stage) {
  stages.push_back(std::move(stage));
  return std::ssize(inputs) + std::ssize(stages) - 1;
}

const TensorType& Definition::type_of(int64_t tensor) const {
  return tensor < std::ssize(inputs) ? inputs.at(tensor) : stages.at(tensor - inputs.size()).type;
}

Expr Definition::at(int64_t tensor, const Indices& indices) const {
  ensure(indices.size() == type_of(tensor).shape.size(), "a read has an index for each axis");
  return element(tensor, type_of(tensor).dtype, indices);
}

bool reads_dimensions(const Definition& definition) {
  bool found = false;
  for (const Stage& stage : definition.stages) {
    visit(stage.body, [&](const Expr& node) { found = found || node->op == Op::dimension; });
    found = found || !static_extents(stage.type.shape) || !static_extents(stage.reduce_shape);
  }
  return found;
}

int64_t steps_of(const Definition& definition) {
  double steps = 0;
  for (const Stage& stage : definition.stages) {
    steps += static_cast<double>(element_count(stage.type.shape)->range.max) *
             static_cast<double>(element_count(stage.reduce_shape)->range.max);
  }
  return static_cast<int64_t>(std::min(steps, 1e18));
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const Expr& extent : shape) {
    const bool plain = extent->args.empty();
    text += (text.empty() ? "" : "x") + (plain ? to_string(extent) : "(" + to_string(extent) + ")");
  }
  return shape.empty() ? "scalar" : text;
}

std::string to_string(const TensorType& type) {
  return std::string(name_of(type.dtype)) + "[" + to_string(type.shape) + "]";
}

std::string to_string(const Definition& definition) {
  constexpr std::array kReductions{"", "sum", "product", "max", "min"};
  std::string text;
  int64_t tensor = 0;
  for (const TensorType& input : definition.inputs) {
    text += "t" + std::to_string(tensor++) + ": " + to_string(input) + "\n";
  }
  for (const Stage& stage : definition.stages) {
    text += "t" + std::to_string(tensor++) + ": " + to_string(stage.type) + " at [" + list_of(stage.axes) +
            "] = ";
    if (stage.reduction != Reduction::none) {
      text += kReductions[static_cast<size_t>(stage.reduction)];
      text += " over [" + list_of(stage.reduce_axes) + "] in " + to_string(stage.reduce_shape) + " of ";
    }
    text += to_string(stage.body) + "\n";
  }
  return text;
}

}  // namespace hone
