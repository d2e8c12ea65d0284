#include "compiler/import/onnx/tensor_data.h"

#include <fmt/format.h>
#include <onnx/onnx-ml.pb.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>

#include "compiler/graph/shapes.h"
#include "compiler/import/onnx/model_file.h"
#include "compiler/import/onnx/model_outline.h"
#include "support/error.h"

namespace hone::onnx_import {
namespace {

namespace fs = std::filesystem;

// Indexed by TensorProto.DataType. The types that hone supports are spelt with hone's names.
constexpr auto kElementTypes = std::to_array<std::string_view>({"undefined",
                                                                "float32",
                                                                "uint8",
                                                                "int8",
                                                                "uint16",
                                                                "int16",
                                                                "int32",
                                                                "int64",
                                                                "string",
                                                                "bool",
                                                                "float16",
                                                                "float64",
                                                                "uint32",
                                                                "uint64",
                                                                "complex64",
                                                                "complex128",
                                                                "bfloat16",
                                                                "float8_e4m3fn",
                                                                "float8_e4m3fnuz",
                                                                "float8_e5m2",
                                                                "float8_e5m2fnuz",
                                                                "uint4",
                                                                "int4",
                                                                "float4_e2m1fn",
                                                                "float8_e8m0fnu",
                                                                "uint2",
                                                                "int2"});

const std::string* external_entry(const onnx::TensorProto& tensor, std::string_view key) {
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == key) return &entry.value();
  }
  return nullptr;
}

int64_t external_number(const onnx::TensorProto& tensor, std::string_view key, int64_t otherwise) {
  const std::string* text = external_entry(tensor, key);
  if (text == nullptr) return otherwise;
  int64_t value = -1;
  const char* end = text->data() + text->size();
  if (std::from_chars(text->data(), end, value).ptr != end || value < 0) {
    throw bad_input(fmt::format("its external {} '{}' is not a size", key, *text));
  }
  return value;
}

void check_length(int64_t found, int64_t wanted, const char* unit) {
  if (found != wanted)
    throw bad_input(fmt::format("it has {} {} of data, and its shape needs {}", found, unit, wanted));
}

Tensor read_external(const fs::path& file, int64_t start, DType dtype, const std::vector<int64_t>& extents,
                     int64_t bytes) {
  std::error_code error;
  const auto size = static_cast<int64_t>(fs::file_size(file, error));
  if (error || start > size || bytes > size - start) {
    throw bad_input(
        fmt::format("the weights file {} is truncated: it has {} bytes, and {} are needed from offset {}",
                    file.string(), size, bytes, start));
  }
  Tensor tensor(dtype, extents);
  if (!std::ifstream(file, std::ios::binary)
           .seekg(start)
           .read(reinterpret_cast<char*>(tensor.bytes().data()), bytes)) {
    throw bad_input("cannot read the weights file " + file.string());
  }
  return tensor;
}

// Reads a typed field such as int32_data, where each number holds one element in its low bytes.
template <typename Numbers>
Tensor from_numbers(const Numbers& numbers, DType dtype, const std::vector<int64_t>& extents, int64_t count) {
  check_length(numbers.size(), count, "elements");
  Tensor tensor(dtype, extents);
  std::byte* next = tensor.bytes().data();
  for (const auto& number : numbers)
    next = std::copy_n(reinterpret_cast<const std::byte*>(&number), size_of(dtype), next);
  return tensor;
}

Tensor read_data(const onnx::TensorProto& proto, const fs::path& model, DType dtype,
                 const std::vector<int64_t>& extents) {
  const int64_t count = element_count(shape_of(extents))->integer;
  const auto from_file = [&](const fs::path& file, const char* offset_key, const char* length_key) {
    const int64_t bytes = count * size_of(dtype);
    const int64_t start = external_number(proto, offset_key, 0);
    check_length(external_number(proto, length_key, bytes), bytes, "bytes");
    return read_external(file, start, dtype, extents, bytes);
  };
  if (const std::optional<fs::path> file = external_file(proto))
    return from_file(model.parent_path() / *file, "offset", "length");
  if (external_entry(proto, kRawDataOffset) != nullptr)
    return from_file(model, kRawDataOffset, kRawDataLength);
  if (proto.has_raw_data()) {
    check_length(std::ssize(proto.raw_data()), count * size_of(dtype), "bytes");
    Tensor tensor(dtype, extents);
    std::ranges::copy(std::as_bytes(std::span(proto.raw_data())), tensor.bytes().begin());
    return tensor;
  }
  switch (dtype) {
    case DType::float32: return from_numbers(proto.float_data(), dtype, extents, count);
    case DType::float64: return from_numbers(proto.double_data(), dtype, extents, count);
    case DType::int64: return from_numbers(proto.int64_data(), dtype, extents, count);
    case DType::uint32:
    case DType::uint64: return from_numbers(proto.uint64_data(), dtype, extents, count);
    default: return from_numbers(proto.int32_data(), dtype, extents, count);
  }
}

}  // namespace

DType dtype_of(int64_t element_type) {
  const bool known = element_type >= 0 && element_type < std::ssize(kElementTypes);
  const std::string name = known ? std::string(kElementTypes[element_type]) : std::to_string(element_type);
  const std::optional<DType> dtype = dtype_named(name);
  if (!dtype || dtype == DType::bfloat16) throw bad_input("the element type " + name + " is not supported");
  return *dtype;
}

const NarrowType* narrow_type_of(int64_t element_type) {
  return element_type >= 0 && element_type < std::ssize(kElementTypes)
             ? narrow_type_named(kElementTypes[element_type])
             : nullptr;
}

bool is_lfs_pointer(std::string_view bytes) { return bytes.starts_with("version https://git-lfs"); }

std::optional<fs::path> external_file(const onnx::TensorProto& tensor) {
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return {};
  const std::string* location = external_entry(tensor, "location");
  if (location == nullptr || location->empty() || location->find('\0') != std::string::npos) {
    throw bad_input("the tensor '" + tensor.name() + "' is external, and names no file");
  }
  return fs::path(*location).lexically_normal();
}

// In Hugging Face's cache, the model and its weights are both symlinks into one other folder. So the folder
// of the model's resolved path is accepted too.
void check_external_file(const fs::path& model, const fs::path& file) {
  const auto outside = [&] {
    return bad_input("the weights path " + file.string() + " leads outside the model's folder");
  };
  if (file.is_absolute() || *file.begin() == "..") throw outside();
  const fs::path folder = model.parent_path();
  std::error_code error;
  if (!fs::is_regular_file(folder / file, error)) {
    throw bad_input("the weights file " + (folder / file).string() +
                    " is missing; it must come with the model");
  }
  const auto lies_in = [&](const fs::path& home) {
    const fs::path relative = fs::canonical(folder / file, error).lexically_relative(home);
    return !relative.empty() && *relative.begin() != "..";
  };
  if (!lies_in(fs::canonical(folder / ".", error)) && !lies_in(fs::canonical(model, error).parent_path()))
    throw outside();
  std::array<char, 32> start{};
  std::ifstream(folder / file, std::ios::binary).read(start.data(), start.size());
  if (is_lfs_pointer({start.data(), start.size()})) {
    throw bad_input("the weights file " + (folder / file).string() +
                    " is a Git LFS pointer; run `git lfs pull`");
  }
}

Tensor read_tensor(const onnx::TensorProto& tensor, const fs::path& model) {
  try {
    const std::vector<int64_t> extents(tensor.dims().begin(), tensor.dims().end());
    check_size(shape_of(extents));
    if (const NarrowType* narrow = narrow_type_of(tensor.data_type())) {
      const Expr stored = ceil_div(element_count(shape_of(extents)), std::max(8 / narrow->bits, 1));
      return unpack(read_data(tensor, model, narrow->pattern_dtype(), {stored->integer}), *narrow, extents);
    }
    Tensor result = read_data(tensor, model, dtype_of(tensor.data_type()), extents);
    if (result.dtype() == DType::boolean) {
      for (uint8_t& flag : result.elements<uint8_t>()) flag = flag != 0 ? 1 : 0;
    }
    return result;
  } catch (const Error& error) {
    throw tensor.name().empty() ? error : error.within("tensor '" + tensor.name() + "'");
  }
}

}  // namespace hone::onnx_import
