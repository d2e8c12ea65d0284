#include "support/dtype.h"

#include <array>

namespace hone {
namespace {

struct Facts {
  std::string_view name;
  int64_t size;
};

constexpr std::array<Facts, 14> kFacts{{{"bool", 1},
                                        {"int8", 1},
                                        {"uint8", 1},
                                        {"int16", 2},
                                        {"uint16", 2},
                                        {"int32", 4},
                                        {"uint32", 4},
                                        {"int64", 8},
                                        {"uint64", 8},
                                        {"float16", 2},
                                        {"bfloat16", 2},
                                        {"float32", 4},
                                        {"float64", 8},
                                        {"address", 8}}};

}  // namespace

std::string_view name_of(DType dtype) { return kFacts[static_cast<size_t>(dtype)].name; }

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t i = 0; i < static_cast<size_t>(DType::address); ++i) {
    if (kFacts[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

int64_t size_of(DType dtype) { return kFacts[static_cast<size_t>(dtype)].size; }

bool is_float(DType dtype) { return dtype >= DType::float16 && dtype <= DType::float64; }

bool is_signed_integer(DType dtype) {
  return dtype == DType::int8 || dtype == DType::int16 || dtype == DType::int32 || dtype == DType::int64;
}

}  // namespace hone
