#include "db/records.h"

#include <array>
#include <random>

#include "support/text.h"

namespace hone::db {

std::string_view name_of(JobState state) {
  constexpr std::array kNames{"queued", "running", "done", "failed", "cancelled"};
  return kNames.at(static_cast<size_t>(state));
}

std::string new_id() {
  thread_local std::random_device source;
  const std::array<uint32_t, 2> bits{source(), source()};
  return to_hex({reinterpret_cast<const char*>(bits.data()), sizeof(bits)});
}

}  // namespace hone::db
