// Reads the data of an ONNX tensor, from the model's file or from an external data file.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "support/tensor.h"

namespace onnx {
class TensorProto;
}

namespace hone::onnx_import {

// The tensor's external data file, relative to the model's folder, or nothing if the data is in the model.
std::optional<std::filesystem::path> external_file(const onnx::TensorProto& tensor);

// A file that is missing or outside the model's folder is bad input.
void check_external_file(const std::filesystem::path& model, const std::filesystem::path& file);

Tensor read_tensor(const onnx::TensorProto& tensor, const std::filesystem::path& model);

bool is_lfs_pointer(std::string_view bytes);

}  // namespace hone::onnx_import
