// Reading an ONNX file without the data of its large tensors, which are read from it when they are needed.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace hone::onnx_import {

// Such a tensor has these two entries of external_data in the place of its raw_data.
inline constexpr const char* kRawDataOffset = "raw_data_offset";
inline constexpr const char* kRawDataLength = "raw_data_length";

// The model as protobuf bytes, or nothing if the file is not protobuf.
std::optional<std::string> read_model_outline(const std::filesystem::path& path);

}  // namespace hone::onnx_import
