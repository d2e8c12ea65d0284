// A schedule gives a value to each knob that matters. Code reads it through the knobs, which have types:
//
//   const TileShape tile = schedule[kTile];
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace hone {

// In JSON, "6x64".
struct TileShape {
  int64_t rows = 1;
  int64_t columns = 1;

  auto operator<=>(const TileShape&) const = default;
};

// A knob's value without its type, as the search and the log hold it. A flag is 0 or 1, and an enum a word.
using KnobValue = std::variant<int64_t, TileShape, std::string>;

// T is int64_t, bool, TileShape or an enum. A number is a count, or a block's size, where 0 is the whole
// axis.
template <typename T>
struct Knob {
  std::string_view name;
  std::array<std::string_view, std::is_enum_v<T> ? 12 : 0> words;  // In the enum's order.
  T if_absent{};
  // Whether the best value depends on the exact extents, so that it does not transfer from a similar task.
  bool is_specific = false;

  KnobValue encode(const T& value) const {
    if constexpr (std::is_enum_v<T>) {
      return std::string(words.at(static_cast<size_t>(value)));
    } else {
      return Stored(value);
    }
  }

  // Empty for a value of another type, which an imported log may hold.
  std::optional<T> decode(const KnobValue& value) const {
    const auto* stored = std::get_if<Stored>(&value);
    if (stored == nullptr) return {};
    if constexpr (std::is_enum_v<T>) {
      const auto word = std::ranges::find(words, *stored);
      return word == words.end() ? std::nullopt : std::optional(static_cast<T>(word - words.begin()));
    } else {
      return static_cast<T>(*stored);
    }
  }

  // For a schedule's initialiser: `Schedule{kUnroll.is(2), kPrefetch.is(true)}`.
  std::pair<const std::string, KnobValue> is(const T& value) const {
    return {std::string(name), encode(value)};
  }

 private:
  using Stored = std::conditional_t<std::is_enum_v<T>, std::string,
                                    std::conditional_t<std::is_integral_v<T>, int64_t, T>>;
};

struct Schedule {
  using Values = std::map<std::string, KnobValue, std::less<>>;
  Values values;

  Schedule() = default;
  Schedule(std::initializer_list<Values::value_type> list) : values(list) {}
  auto operator<=>(const Schedule&) const = default;

  template <typename T>
  std::optional<T> find(const Knob<T>& knob) const {
    const auto entry = values.find(knob.name);
    return entry == values.end() ? std::nullopt : knob.decode(entry->second);
  }
  template <typename T>
  T operator[](const Knob<T>& knob) const {
    return find(knob).value_or(knob.if_absent);
  }
  template <typename T>
  void set(const Knob<T>& knob, const std::type_identity_t<T>& value) {
    values[std::string(knob.name)] = knob.encode(value);
  }

  // The schedule of a nested space: the knobs that have the prefix, without it.
  Schedule under(std::string_view prefix) const;
};

// A value as numbers: one for an integer, two for a tile, and none for a word. 0, which means a whole axis,
// counts as very large.
std::vector<double> numbers_in(const KnobValue& value);

// One compact JSON object with sorted keys, so equal schedules have equal text.
std::string to_json(const Schedule& schedule);

// Anything but an object of integers and strings is bad input.
Schedule parse_schedule(const std::string& json);

}  // namespace hone
