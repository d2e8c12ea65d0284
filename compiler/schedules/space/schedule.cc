#include "compiler/schedules/space/schedule.h"

namespace hone {

Schedule Schedule::under(std::string_view prefix) const {
  Schedule inner;
  for (const auto& [name, value] : values) {
    if (name.starts_with(prefix)) inner.values.emplace(name.substr(prefix.size()), value);
  }
  return inner;
}

std::vector<double> numbers_in(const KnobValue& value) {
  constexpr double kWholeAxis = 4096;
  if (const auto* number = std::get_if<int64_t>(&value))
    return {*number == 0 ? kWholeAxis : static_cast<double>(*number)};
  if (const auto* tile = std::get_if<TileShape>(&value))
    return {static_cast<double>(tile->rows), static_cast<double>(tile->columns)};
  return {};
}

}  // namespace hone
