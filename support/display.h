// Text for people, in a terminal or on a page.
#pragma once

#include <string>
#include <string_view>

namespace hone {

// The text with control characters and broken UTF-8 escaped, so that a name from a model cannot drive
// the terminal.
std::string printable(std::string_view text);

size_t width_of(const std::string& text);  // In code points.

// A fraction as "1.25%".
std::string format_share(double share);

// "4.21 ms" for the unit "ns"; "6901 packets" for others.
std::string format_cost(double cost, std::string_view unit);

}  // namespace hone
