#include "compiler/import/onnx/safeguards.h"

namespace hone::onnx_import {

OperatorTable::mapped_type in_float32(OperatorTable::mapped_type import, std::set<size_t> unrounded) {
  return [import = std::move(import), unrounded = std::move(unrounded)](const Call& c) {
    if (c[0].dtype() != DType::float16) return import(c);
    std::vector<Value> inputs(c.input_count());
    for (size_t k = 0; k < inputs.size(); ++k) {
      if (c.has(k)) inputs[k] = c[k].dtype() == DType::float16 ? cast(c[k], DType::float32) : c[k];
    }
    Outputs outputs = import(c.with(std::move(inputs), c.opset()));
    for (size_t k = 0; k < outputs.size(); ++k) {
      if (!unrounded.contains(k)) outputs[k] = cast(outputs[k], DType::float16);
    }
    return outputs;
  };
}

Value checked_up_to(const Call& c, const Value& integers, const Expr& most, Requirement requirement) {
  return map(
      "checked", {cast(integers, DType::int64), c.add_extents({most}, {})},
      [&](const std::vector<Expr>& x) { return require(requirement, x[0] >= 0 && x[0] <= x[1], x[0]); });
}

}  // namespace hone::onnx_import
