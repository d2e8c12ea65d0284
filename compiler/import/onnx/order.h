// The order in which a body's operations can run, whatever order the file has them in.
#pragma once

#include <vector>

#include "compiler/import/onnx/model_file.h"

namespace hone::onnx_import {

// Only the operations that the outputs need, each after those that it reads. A cycle, or a name that is
// written twice, is bad input.
std::vector<const Operation*> order_of(const Body& body);

}  // namespace hone::onnx_import
