#include "support/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "support/error.h"
#include "support/files.h"

namespace hone {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

Error malformed() { return bad_input("its .npy header is malformed"); }

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

std::string_view take(std::string_view& text, size_t count) {
  if (text.size() < count) throw bad_input("it is truncated");
  const std::string_view front = text.substr(0, count);
  text.remove_prefix(count);
  return front;
}

// The header is a Python dict. Returns the rest of the header, from where the value of `key` starts.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t position = header.find(key);
  if (position == std::string_view::npos) throw malformed();
  header.remove_prefix(position + key.size());
  skip(header, "'\": ");
  return header;
}

// The kind and size, as "f4"; empty if NumPy has no such type.
std::string type_code(DType dtype) {
  if (dtype == DType::bfloat16 || dtype == DType::address) return {};
  return name_of(dtype).front() + std::to_string(size_of(dtype));
}

DType parse_type(std::string_view description) {
  if (description.starts_with('[')) throw bad_input("it holds records, and not numbers");
  for (int i = 0; i < static_cast<int>(DType::address); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (description.size() > 1 && description.substr(1) == type_code(dtype)) return dtype;
  }
  throw bad_input("its type '" + std::string(description) + "' is not a boolean, an integer or a float");
}

std::vector<int64_t> parse_shape(std::string_view text) {
  if (!text.starts_with('(')) throw malformed();
  std::vector<int64_t> shape;
  for (skip(text, "( "); !text.starts_with(')'); skip(text, "L, ")) {
    int64_t extent = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), extent);
    if (error != std::errc() || extent < 0) throw malformed();
    text.remove_prefix(end - text.begin());
    shape.push_back(extent);
  }
  return shape;
}

void copy_from_fortran_order(std::string_view source, const Tensor& tensor) {
  const std::vector<int64_t>& shape = tensor.shape();
  const int64_t width = size_of(tensor.dtype());
  for (int64_t from = 0; from < tensor.size(); ++from) {
    int64_t to = 0;
    int64_t rest = from;
    for (const int64_t extent : shape) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&tensor.bytes()[to * width], &source[from * width], width);
  }
}

std::string_view take_header(std::string_view& contents) {
  if (!contents.starts_with(kMagic)) {
    throw bad_input(contents.starts_with("PK") ? "it is a .npz archive; save one array with numpy.save"
                                               : "it is not a .npy file; save the array with numpy.save");
  }
  const int major = static_cast<uint8_t>(take(contents, kMagic.size() + 2)[kMagic.size()]);
  if (major < 1 || major > 3) throw bad_input(".npy version " + std::to_string(major) + " is unknown");
  const std::string_view field = take(contents, major == 1 ? 2 : 4);
  uint32_t length = 0;
  for (size_t i = 0; i < field.size(); ++i) length |= uint32_t{static_cast<uint8_t>(field[i])} << (8 * i);
  return take(contents, length);
}

}  // namespace

Tensor parse_npy(std::string_view contents) {
  const std::string_view header = take_header(contents);
  std::string_view description = value_of(header, "descr");
  description = description.substr(0, description.find_first_of("'\""));
  const DType dtype = parse_type(description);
  const std::vector<int64_t> shape = parse_shape(value_of(header, "shape"));

  int64_t bytes = size_of(dtype);
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes)) throw malformed();
  }
  const std::string_view data = take(contents, bytes);
  Tensor tensor(dtype, shape);
  if (value_of(header, "fortran_order").starts_with("True")) {
    copy_from_fortran_order(data, tensor);
  } else {
    std::ranges::copy(std::as_bytes(std::span(data)), tensor.bytes().begin());
  }
  if (description.starts_with('>')) {
    for (int64_t at = 0; at < bytes; at += size_of(dtype)) {
      std::ranges::reverse(tensor.bytes().subspan(at, size_of(dtype)));
    }
  }
  if (dtype == DType::boolean) {
    for (uint8_t& value : tensor.elements<uint8_t>()) value = value != 0 ? 1 : 0;
  }
  return tensor;
}

Tensor read_npy(const std::filesystem::path& path) {
  const std::string contents = read_file(path);
  try {
    return parse_npy(contents);
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

std::string to_npy(const Tensor& tensor) {
  const std::string code = type_code(tensor.dtype());
  if (code.empty()) throw bad_input(".npy cannot hold " + std::string(name_of(tensor.dtype())));
  std::string header = std::string("{'descr': '") + (size_of(tensor.dtype()) == 1 ? '|' : '<') + code +
                       "', 'fortran_order': False, 'shape': (";
  for (const int64_t extent : tensor.shape()) header += std::to_string(extent) + ", ";
  header += "), }";

  // The magic, the version and the length come first, and the data start at a multiple of 64.
  const size_t preamble = kMagic.size() + 4;
  header.append(63 - (preamble + header.size()) % 64, ' ');
  header += '\n';
  std::string contents(kMagic);
  contents += {'\1', '\0', static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  contents += header;
  return contents.append(tensor.elements<char>().data(), tensor.bytes().size());
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) { write_file(path, to_npy(tensor)); }

}  // namespace hone
