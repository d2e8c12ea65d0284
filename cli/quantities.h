// Times and sizes, as users write them. A malformed one is bad input that names `flag`.
#pragma once

#include <cstdint>
#include <string>

namespace hone::cli {

// "90s", "5m", "1.5h" or "2m30s", in seconds. A bare number is seconds.
double parse_duration(const std::string& text, const std::string& flag);

// Like `parse_duration`, for an age. It may be years long, and must have a unit.
double parse_age(const std::string& text, const std::string& flag);

// Converts "2026-01-31" or "2026-01-31T12:00" in UTC, or an age such as "7d", to the log's timestamp format.
// A day or a minute stands for its start, or with `at_end` for its end.
std::string parse_moment(const std::string& text, const std::string& flag, bool at_end);

// "500M", "1.5GB" or "16GiB", in bytes and in powers of 1,024. A bare number is bytes.
int64_t parse_size(const std::string& text, const std::string& flag);

}  // namespace hone::cli
