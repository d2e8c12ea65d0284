// Whether a phone is cool enough and charged enough to be timed on.
#pragma once

#include <string>

namespace hone {

inline constexpr const char* kReportHealth = "dumpsys battery; dumpsys thermalservice";

// Why the phone must rest, or an empty string. `report` is the output of kReportHealth. The thresholds are
// stricter for a phone that is already resting, so that it does not keep starting and stopping.
std::string reason_to_rest(const std::string& report, bool is_resting);

}  // namespace hone
