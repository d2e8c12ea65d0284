// What keeps an operator from turning an overflow or a bad argument into a plausible number.
#pragma once

#include "compiler/import/onnx/operator_table.h"

namespace hone::onnx_import {

// The operator, computing in float32 where input 0 is float16. Its results are rounded once, at the end.
OperatorTable::mapped_type in_float32(OperatorTable::mapped_type import);

// The integers as int64. One that is outside 0..most is bad input when the model runs.
Value checked_up_to(const Call& c, const Value& integers, const Expr& most, Requirement requirement);

}  // namespace hone::onnx_import
