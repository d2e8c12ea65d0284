// Inside this folder: handles to the tensors of a graph under construction, and the operations that importers
// build operators from. Each operation adds nodes. Operands of the wrong type are bad input.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/import/graph_writer.h"

namespace hone {

struct NarrowType;

class Value {
 public:
  Value() = default;
  Value(GraphWriter& writer, NodeId id) : writer_(&writer), id_(id) {}

  // A sequence of tensors. It has no node, so only `defined` and `items` apply to it.
  explicit Value(const std::vector<Value>& items) : items_(std::make_shared<std::vector<Value>>(items)) {}

  bool defined() const { return writer_ != nullptr || items_ != nullptr; }
  const std::vector<Value>* items() const { return items_.get(); }
  GraphWriter& writer() const { return *writer_; }
  NodeId id() const { return id_; }

  TensorType type() const { return writer_->graph()[id_].type; }
  DType dtype() const { return writer_->graph()[id_].type.dtype; }
  Shape shape() const { return writer_->graph()[id_].type.shape; }
  int64_t rank() const { return std::ssize(writer_->graph()[id_].type.shape); }
  // An axis counts from the end if it is negative.
  Expr extent(int64_t axis) const;

  // The tensor's type in the model, if that is a narrow type (narrow_types.h). Operations do not propagate
  // it.
  const NarrowType* narrow_type() const { return narrow_type_; }
  Value with_narrow_type(const NarrowType* type) const;

  // A rank-0 constant with this tensor's element type.
  Value scalar(double value) const;

 private:
  GraphWriter* writer_ = nullptr;
  NodeId id_ = 0;
  const NarrowType* narrow_type_ = nullptr;
  std::shared_ptr<const std::vector<Value>> items_;
};

// A sequence or an undefined value is bad input.
std::vector<NodeId> ids_of(const std::vector<Value>& values);

Value add_node(Operator op, const std::vector<Value>& inputs);

// Applies an elementwise function from the catalogue in compiler/graph/functions.h.
Value call(std::string_view name, const std::vector<Value>& operands);

// An elementwise function that is not in the catalogue.
Value map(std::string name, const std::vector<Value>& operands,
          const std::function<Expr(const std::vector<Expr>& x)>& formula);

// Adds an op::Compute, for what no other operator expresses. `add_stages` gets a definition whose inputs are
// the operands.
Value compute(std::string name, GraphWriter& writer, const std::vector<Value>& operands,
              const std::function<void(Definition& definition)>& add_stages);

// An int64 tensor, whose elements may depend on dimensions.
Value tensor_of_extents(GraphWriter& writer, const std::vector<Expr>& elements, const Shape& shape);

Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);

Value cast(const Value& value, DType dtype);
Value reshape(const Value& value, const Shape& shape);
Value transpose(const Value& value, const std::vector<int64_t>& permutation);
Value slice(const Value& value, int64_t axis, const Expr& start, const Expr& extent, int64_t step = 1);
Value reverse(const Value& value, int64_t axis);
Value concat(const std::vector<Value>& values, int64_t axis);
Value reduce(const Value& value, Reduction reduction, const std::vector<int64_t>& axes);
Value mean(const Value& value, const std::vector<int64_t>& axes);

// Moves one axis. The other axes keep their order.
Value move_axis(const Value& value, int64_t from, int64_t to);
// Joins the values along a new axis.
Value stack(const std::vector<Value>& values, int64_t axis);
// As op::Pad, by amounts that may depend on dynamic dimensions.
Value padded(const Value& value, const Shape& before, const Shape& after, op::PadMode mode,
             const Expr& fill = {});
// Crops or zero-pads the end of each axis, to give this shape.
Value extend(const Value& value, const Shape& shape);
// The int64 indices along one of the tensor's axes, shaped to broadcast over it.
Value iota(const Value& like, int64_t axis);

// A bounds check and a guarded read, for the stages of `compute`.
Expr is_inside(const Indices& indices, const Shape& shape);
Expr read_or(const Definition& definition, int64_t tensor, const Indices& indices, const Expr& outside);

// Adds or removes axes of extent 1. Those to add are numbered as in the result.
Value unsqueeze(const Value& value, const std::vector<int64_t>& axes);
Value squeeze(const Value& value, const std::vector<int64_t>& axes);

// A vector with one value for each channel, shaped to broadcast over [batch, channels, ...] of this rank.
Value per_channel(const Value& vector, int64_t rank);

// Maps an axis to 0..rank-1. A negative axis counts from the end.
int64_t normalize_axis(int64_t axis, int64_t rank);
// Normalises each axis, and sorts them. A repeated axis is bad input.
std::vector<int64_t> normalize_axes(std::vector<int64_t> axes, int64_t rank);
// first, first + 1... up to but not including `end`.
std::vector<int64_t> axes_from(int64_t first, int64_t end);

}  // namespace hone
