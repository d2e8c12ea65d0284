// Parsing a whole file would hold its weights twice: first as bytes and as a message, and later as a message
// and as tensors. So the file is copied field by field in protobuf's wire format, descending only into the
// messages that lead to a tensor, such as model > graph > initializer. A raw_data field of 64 KiB or more is
// skipped, and its offset and length in the file are written instead.
#include "compiler/import/onnx/model_outline.h"

#include <fcntl.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx-ml.pb.h>

#include <map>
#include <tuple>

#include "support/files.h"

namespace hone::onnx_import {
namespace {

namespace io = google::protobuf::io;
using Wire = google::protobuf::internal::WireFormatLite;

constexpr int kLeastBytesLeftInFile = 1 << 16;

enum class Part : uint8_t { model, graph, node, attribute, tensor, raw_data };

std::optional<Part> part_in(Part outer, uint32_t tag) {
  static const std::map<std::pair<Part, int>, Part> parts{
      {{Part::model, onnx::ModelProto::kGraphFieldNumber}, Part::graph},
      {{Part::graph, onnx::GraphProto::kInitializerFieldNumber}, Part::tensor},
      {{Part::graph, onnx::GraphProto::kNodeFieldNumber}, Part::node},
      {{Part::node, onnx::NodeProto::kAttributeFieldNumber}, Part::attribute},
      {{Part::attribute, onnx::AttributeProto::kTFieldNumber}, Part::tensor},
      {{Part::tensor, onnx::TensorProto::kRawDataFieldNumber}, Part::raw_data}};
  const auto found = parts.find({outer, Wire::GetTagFieldNumber(tag)});
  if (found == parts.end() || Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) return {};
  return found->second;
}

// The serialised external_data entries that replace raw_data. Protobuf accepts them among the other fields.
std::string reference_to(int offset, int length) {
  onnx::TensorProto fields;
  for (const auto& [key, value] : {std::pair(kRawDataOffset, offset), std::pair(kRawDataLength, length)}) {
    onnx::StringStringEntryProto& entry = *fields.add_external_data();
    entry.set_key(key);
    entry.set_value(std::to_string(value));
  }
  return fields.SerializeAsString();
}

// Copies one message's fields, up to the input's current limit. Returns false if they are malformed.
bool copy_fields(io::CodedInputStream& input, Part part, std::string& copy) {
  io::StringOutputStream stream(&copy);
  io::CodedOutputStream output(&stream);
  while (const uint32_t tag = input.ReadTag()) {
    const std::optional<Part> inner = part_in(part, tag);
    if (!inner) {
      if (!Wire::SkipField(&input, tag, &output)) return false;
      continue;
    }
    int length = 0;
    if (!input.ReadVarintSizeAsInt(&length) || length > input.BytesUntilLimit()) return false;
    std::string contents;
    if (length < kLeastBytesLeftInFile) {
      if (!input.ReadString(&contents, length)) return false;
    } else if (inner == Part::raw_data) {
      output.WriteString(reference_to(input.CurrentPosition(), length));
      if (!input.Skip(length)) return false;
      continue;
    } else {
      const io::CodedInputStream::Limit outer = input.PushLimit(length);
      if (!copy_fields(input, *inner, contents)) return false;
      input.PopLimit(outer);
    }
    Wire::WriteBytes(Wire::GetTagFieldNumber(tag), contents, &output);
  }
  return input.ConsumedEntireMessage() && input.BytesUntilLimit() == 0;
}

}  // namespace

std::optional<std::string> read_model_outline(const std::filesystem::path& path) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error || size >= INT32_MAX) return {};
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  io::FileInputStream stream(file.number());
  io::CodedInputStream input(&stream);
  std::ignore = input.PushLimit(static_cast<int>(size));
  std::string outline;
  if (!copy_fields(input, Part::model, outline)) return {};
  return outline;
}

}  // namespace hone::onnx_import
