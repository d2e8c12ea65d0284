// Some attributes repeat what a node's inputs or other attributes say, and an operator's function reads only
// one of the two.
#pragma once

#include "compiler/import/onnx/call.h"

namespace hone::onnx_import {

// A node that says two different things is bad input. It must have passed `check_schema`.
void check_no_contradiction(const Operation& operation, const Call& c);

}  // namespace hone::onnx_import
