// Pow and Mod, which no single instruction computes exactly over their operands' whole range.
#pragma once

#include "compiler/import/onnx/call.h"

namespace hone::onnx_import {

Value import_pow(const Call& c);
Value import_mod(const Call& c);

}  // namespace hone::onnx_import
