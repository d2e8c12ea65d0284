// Guards that keep an overflow or a bad argument from producing a plausible but wrong result.
#pragma once

#include <set>

#include "compiler/import/onnx/operator_table.h"

namespace hone::onnx_import {

// Wraps an import function so that it computes in float32 if input 0 is float16. Its results are then rounded
// to float16 once, at the end, except those whose positions are in `unrounded`.
OperatorTable::mapped_type in_float32(OperatorTable::mapped_type import, std::set<size_t> unrounded = {});

// Casts the integers to int64, with a run-time check that each is in 0..most (inclusive).
Value checked_up_to(const Call& c, const Value& integers, const Expr& most, Requirement requirement);

}  // namespace hone::onnx_import
