#include "cli/logging.h"

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include "support/display.h"
#include "support/error.h"
#include "support/text.h"

namespace hone::cli {
namespace {

// Escapes control characters. Messages quote text from users' files and from agents, which must not control
// the terminal or forge a log line.
class PrintableMessage : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& message, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    const std::string text = printable({message.payload.data(), message.payload.size()});
    line.append(text.data(), text.data() + text.size());
  }

  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<PrintableMessage>();
  }
};

}  // namespace

void add_log_level(Command& command, std::string& level) {
  command.add({"--log-level", "LEVEL", "debug, info, warning, error or off (default: info)"}, level);
}

void start_logging(const std::string& level) {
  const spdlog::level::level_enum chosen = spdlog::level::from_str(level);
  if (chosen == spdlog::level::off && level != "off")
    throw bad_input("--log-level takes debug, info, warning, error or off, not '" + level + "'");
  spdlog::set_default_logger(spdlog::stderr_color_mt("hone"));
  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc);
  formatter->add_flag<PrintableMessage>('*').set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %*");
  spdlog::set_formatter(std::move(formatter));
  spdlog::set_level(chosen);
}

std::string logged_errors(const std::string& text) {
  std::string errors;
  for (const std::string& line : split(text.substr(0, text.rfind('\n') + 1), "\n")) {
    const std::vector<std::string> words = split(line, " ");
    if (words.size() > 2 && words[0].ends_with('Z') && words[1] == "error")
      errors += (errors.empty() ? "" : "\n") + line;
  }
  return errors;
}

}  // namespace hone::cli
