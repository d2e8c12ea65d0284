#include "support/hexagon_object.h"

#include <elf.h>

#include <cstring>

#include "support/error.h"

namespace hone {
namespace {

constexpr Elf32_Dyn kVersion{DT_LOPROC + 1, {3}};

template <typename Struct>
Struct read_at(std::string_view object, size_t place) {
  ensure(place + sizeof(Struct) <= object.size(), "a linked object is whole");
  Struct value{};
  std::memcpy(&value, &object[place], sizeof(value));
  return value;
}

}  // namespace

std::string_view hexagon_version() { return {reinterpret_cast<const char*>(&kVersion), sizeof(kVersion)}; }

std::string with_hexagon_version(std::string object) {
  object.replace(place_of_hexagon_version(object), sizeof(kVersion), hexagon_version());
  return object;
}

int64_t place_of_hexagon_version(std::string_view object) {
  const auto header = read_at<Elf32_Ehdr>(object, 0);
  for (size_t number = 0; number < header.e_phnum; ++number) {
    const auto segment = read_at<Elf32_Phdr>(object, header.e_phoff + number * sizeof(Elf32_Phdr));
    for (size_t done = 0; segment.p_type == PT_DYNAMIC && done < segment.p_filesz;
         done += sizeof(Elf32_Dyn)) {
      if (read_at<Elf32_Dyn>(object, segment.p_offset + done).d_tag == DT_FLAGS_1)
        return static_cast<int64_t>(segment.p_offset + done);
    }
  }
  throw failure("internal error: an object for Hexagon has no room for its version");
}

}  // namespace hone
