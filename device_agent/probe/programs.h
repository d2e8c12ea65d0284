// The probe's programs for other processors, through this folder's CMakeLists.txt.
#pragma once

#include <string_view>

namespace hone {

std::string_view emulated_arm64_probe();
std::string_view alignment_plugin();
std::string_view counter_plugin();
std::string_view emulated_hexagon_probe();
std::string_view phone_probe();
std::string_view dsp_probe();

}  // namespace hone
