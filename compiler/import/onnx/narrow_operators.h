// Operators on the element types of narrow_types.h.
#pragma once

#include "compiler/import/onnx/call.h"

namespace hone::onnx_import {

// Imports a node of any operator in the operator table. If its data has a narrow type, the node computes in
// the corresponding wide type, and its results are rounded to the narrow type once.
Outputs import_with_narrow_types(const std::string& type, const Call& c);

}  // namespace hone::onnx_import
