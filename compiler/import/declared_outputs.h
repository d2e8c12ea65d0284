// Inside this folder: holds what a graph gives to what its file declares.
#pragma once

#include "compiler/import/model_options.h"
#include "compiler/import/value.h"

namespace hone {

// Another rank is bad input, and so is an extent that differs from a declared number at either end of the
// dimensions' ranges. A declared name stands for any extent.
void check_declared_shape(const std::string& output, const DeclaredShape& declared, const Value& value);

}  // namespace hone
