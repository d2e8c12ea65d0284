// Reads a model's outline: the ONNX file without the data of its large tensors. That data is read from the
// file later, on demand.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace hone::onnx_import {

// In the outline, these two external_data entries replace a large tensor's raw_data, and locate it in the
// file.
inline constexpr const char* kRawDataOffset = "raw_data_offset";
inline constexpr const char* kRawDataLength = "raw_data_length";

// The outline as a serialised ModelProto, or nothing if the file is unreadable, too large or not protobuf.
std::optional<std::string> read_model_outline(const std::filesystem::path& path);

}  // namespace hone::onnx_import
