// Topological sort of a body's operations, which the file may list in any order.
#pragma once

#include <vector>

#include "compiler/import/onnx/model_file.h"

namespace hone::onnx_import {

// Returns only the operations that the outputs need, each after its inputs' producers. Throws bad_input for a
// cycle, or for a name that is written twice.
std::vector<const Operation*> order_of(const Body& body);

}  // namespace hone::onnx_import
