#include "cli/logging.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include "support/error.h"

namespace hone::cli {

void add_log_level(Command& command, std::string& level) {
  command.add({"--log-level", "LEVEL", "debug, info, warning, error or off (default: info)"}, level);
}

void start_logging(const std::string& level) {
  const spdlog::level::level_enum chosen = spdlog::level::from_str(level);
  if (chosen == spdlog::level::off && level != "off")
    throw bad_input("--log-level takes debug, info, warning, error or off, not '" + level + "'");
  spdlog::set_default_logger(spdlog::stderr_color_mt("hone"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);
  spdlog::set_level(chosen);
}

}  // namespace hone::cli
