// Whether a phone is fit to be timed on.
#pragma once

#include <string>

namespace hone {

inline constexpr const char* kReportHealth = "dumpsys battery; dumpsys thermalservice";

// Why it must rest, or nothing. `report` is what kReportHealth printed. One that is resting already has
// further to go, so that it does not start and stop.
std::string reason_to_rest(const std::string& report, bool is_resting);

}  // namespace hone
