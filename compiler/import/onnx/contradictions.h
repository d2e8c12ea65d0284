// Some attributes repeat what a node's inputs or other attributes say, such as hidden_size and the weights'
// shape. An import function reads only one of the two, so it would not notice a conflict.
#pragma once

#include "compiler/import/onnx/call.h"

namespace hone::onnx_import {

// Throws bad_input if the node contradicts itself. The node must have passed `check_schema`.
void check_no_contradiction(const Operation& operation, const Call& c);

}  // namespace hone::onnx_import
