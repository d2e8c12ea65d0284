#include "db/records.h"

#include <array>

#include "support/hash.h"
#include "support/text.h"

namespace hone::db {

std::string_view name_of(JobState state) {
  constexpr std::array kNames{"queued", "running", "done", "failed", "cancelled"};
  return kNames.at(static_cast<size_t>(state));
}

std::string new_id() { return to_hex(random_bytes(8)); }

}  // namespace hone::db
