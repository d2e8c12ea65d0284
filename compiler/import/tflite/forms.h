// Inside this folder: checks an operation's input count and options against what its operator takes. An
// import function reads only the inputs and options that it knows, and would silently ignore any others.
#pragma once

#include "compiler/import/tflite/model_file.h"

namespace hone::tflite_import {

// Surplus inputs, or no outputs, are bad input. So are options of another operator or of a later format, and
// those that contradict the operation's tensors.
void check_form(const ModelFile& model, const file::Operation& operation);

}  // namespace hone::tflite_import
