// Operators on the element types of narrow_types.h.
#pragma once

#include "compiler/import/onnx/call.h"

namespace hone::onnx_import {

// Imports a node of any operator in the table. One whose data has a narrow type computes in the wide type,
// and rounds its results once.
Outputs import_with_narrow_types(const std::string& type, const Call& c);

}  // namespace hone::onnx_import
