// Holds a node to its operator's schema in schemas.txt. An operator's function reads only the attributes and
// inputs that it knows, so any other would be ignored.
#pragma once

#include "compiler/import/onnx/model_file.h"

namespace hone::onnx_import {

// `type` is a key of the operator table. An operator, input, output or attribute that this opset does not
// have is bad input, as is a missing one, and an attribute of the wrong type.
void check_schema(const std::string& type, const Operation& operation, int64_t opset);

}  // namespace hone::onnx_import
