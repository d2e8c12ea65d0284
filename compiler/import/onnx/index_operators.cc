// Operators that read their data where another tensor says.
#include "compiler/import/onnx/operator_table.h"

namespace hone::onnx_import {
namespace {

int64_t axis_of(const Call& c) { return normalize_axis(c.integer("axis", 0), c[0].rank()); }

// One constant index is a slice, which moves no data.
Value import_gather(const Call& c) {
  const int64_t axis = axis_of(c);
  const Value gathered = add_node(op::Gather{axis}, {c[0], c[1]});
  const std::optional<Tensor> index =
      element_count(c[1].shape()).is(1) ? c.writer().constant_of(c[1].id()) : std::nullopt;
  if (!index) return gathered;
  const Expr extent = c[0].extent(axis);
  const int64_t given = index->integer_at(0);
  if (given >= extent->range.min || given < -extent->range.min) return gathered;
  return reshape(slice(c[0], axis, given < 0 ? extent + given : given, 1), gathered.shape());
}

}  // namespace

OperatorTable index_operators() {
  return {
      {"Gather", import_gather},
      {"GatherElements",
       [](const Call& c) { return add_node(op::GatherElements{axis_of(c)}, {c[0], c[1]}); }},
      {"GatherND",
       [](const Call& c) { return add_node(op::GatherND{c.integer("batch_dims", 0)}, {c[0], c[1]}); }},
  };
}

}  // namespace hone::onnx_import
