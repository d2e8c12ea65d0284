// NumPy's .npy format.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "support/tensor.h"

namespace hone {

// Takes what `numpy.save` writes for numbers and booleans: either byte order, C or Fortran order, and
// versions 1 to 3. Anything else is bad input.
Tensor parse_npy(std::string_view contents);
Tensor read_npy(const std::filesystem::path& path);

std::string to_npy(const Tensor& tensor);
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace hone
