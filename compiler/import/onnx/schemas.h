// Validates a node against its operator's schema in schemas.txt. An import function reads only the attributes
// and inputs that it knows, so any others would be silently ignored.
#pragma once

#include "compiler/import/onnx/model_file.h"

namespace hone::onnx_import {

// `type` is a key of the operator table. Throws bad_input if the opset lacks the operator or one of the
// node's inputs, outputs or attributes, if a required one is missing, or if an attribute has the wrong type.
void check_schema(const std::string& type, const Operation& operation, int64_t opset);

}  // namespace hone::onnx_import
