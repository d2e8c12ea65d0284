// The probe's executables and qemu's plug-ins, as bytes. This folder's CMakeLists.txt builds and embeds them.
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
