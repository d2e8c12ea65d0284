#include "support/display.h"

#include <fmt/core.h>

#include <algorithm>

namespace hone {
namespace {

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80; }

// The bidirectional controls U+202A to U+202E and U+2066 to U+2069 would reorder the rest of the line.
bool changes_direction(std::string_view letter) {
  const auto last = static_cast<unsigned char>(letter.back());
  return (letter.starts_with("\xe2\x80") && last >= 0xaa && last <= 0xae) ||
         (letter.starts_with("\xe2\x81") && last >= 0xa6 && last <= 0xa9);
}

// The bytes in the first character of `text`, or 0 if it is a control character or is not UTF-8.
size_t printable_prefix(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t length = 2 + static_cast<size_t>(lead >= 0xe0) + static_cast<size_t>(lead >= 0xf0);
  if (text.size() < length || !std::ranges::all_of(text.substr(1, length - 1), is_continuation)) return 0;
  const bool is_c1_control = lead == 0xc2 && static_cast<unsigned char>(text[1]) < 0xa0;
  return is_c1_control || changes_direction(text.substr(0, length)) ? 0 : length;
}

}  // namespace

std::string printable(std::string_view text) {
  if (std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; }))
    return std::string(text);
  std::string result;
  while (!text.empty()) {
    const size_t length = printable_prefix(text);
    if (length == 0) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    result += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

size_t width_of(const std::string& text) {
  return text.size() - static_cast<size_t>(std::ranges::count_if(text, is_continuation));
}

std::string format_share(double share) {
  return fmt::format("{:.{}f}%", 100 * share, share > 0 && share < 0.001 ? 3 : 2);
}

std::string format_cost(double cost, std::string_view unit) {
  if (unit != "ns") return fmt::format("{:.0f} {}", cost, unit);
  if (cost < 1e3) return fmt::format("{:.0f} ns", cost);
  if (cost < 1e6) return fmt::format("{:.2f} us", cost / 1e3);
  if (cost < 1e9) return fmt::format("{:.2f} ms", cost / 1e6);
  return fmt::format("{:.2f} s", cost / 1e9);
}

}  // namespace hone
