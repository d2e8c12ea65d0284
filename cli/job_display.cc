#include "cli/job_display.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "cli/precision_display.h"
#include "db/regression.h"
#include "db/summaries.h"
#include "support/error.h"
#include "support/text.h"

namespace hone::cli {
namespace {

constexpr double kSecondsBetweenLines = 10;
constexpr size_t kMostRows = 20;
constexpr size_t kOtherLines = 4;  // The heading, the headline, the cursor's, and one to spare.

std::string clock_time(double seconds) {
  const auto whole = static_cast<int64_t>(seconds);
  return fmt::format("{}:{:02}", whole / 60, whole % 60);
}

std::string headline(const v1::JobStatus& status) {
  std::string line = fmt::format("[{}] {}", clock_time(status.elapsed_seconds()),
                                 status.activity().empty() ? status.state() : status.activity());
  if (status.trials() > 0) line += ": " + counted(status.trials(), "trial");
  if (status.failures() > 0) line += fmt::format(" ({} failed)", status.failures());
  if (status.estimated_cost() > 0) {
    line += fmt::format(", estimated latency {} (default {})",
                        format_cost(status.estimated_cost(), status.unit()),
                        format_cost(status.estimated_default_cost(), status.unit()));
  }
  if (status.has_seconds_left() && status.activity() == "searching")
    line += ", " + clock_time(status.seconds_left()) + " left";
  return line;
}

// A table of the tasks that take the most time with their default schedules.
Table table_of(const v1::JobStatus& status, size_t rows) {
  std::vector<v1::TaskStatus> tasks(status.tasks().begin(), status.tasks().end());
  std::ranges::sort(tasks, {}, [](const v1::TaskStatus& task) {
    return std::pair(-task.default_cost() * static_cast<double>(task.count()), task.key());
  });
  tasks.resize(std::min(tasks.size(), rows));
  Table table{{"task", "count", "trials", "default", "best", "GFLOP/s"}, {}};
  const auto cost = [&](double value) { return value > 0 ? format_cost(value, status.unit()) : ""; };
  for (const v1::TaskStatus& task : tasks) {
    table.rows.push_back({task.kind() + " " + task.shape(), task.count(), task.trials(),
                          cost(task.default_cost()), cost(task.best_cost()),
                          fmt::format("{:7.1f}", task.gflops())});
  }
  return table;
}

}  // namespace

JobDisplay::JobDisplay() {
  const char* kind = secure_getenv("TERM");
  is_terminal_ = isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

// Lines are cut to the window, because a wrapped one would spoil the count of lines to erase.
void JobDisplay::draw(const v1::JobStatus& status) {
  winsize window{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_col == 0)
    window = {.ws_row = 24, .ws_col = 100};
  std::string text = lines_drawn_ > 0 ? fmt::format("\r\x1b[{}A\x1b[J", lines_drawn_) : "";
  while (notes_shown_ < status.notes_size()) text += printable(status.notes(notes_shown_++)) + "\n";
  std::vector<std::string> lines;
  if (!status.tasks().empty())
    lines = format_table(table_of(
        status, std::clamp<size_t>(window.ws_row, 1 + kOtherLines, kMostRows + kOtherLines) - kOtherLines));
  lines.push_back(printable(headline(status)));
  for (const std::string& line : lines) text += line.substr(0, window.ws_col - 1) + "\n";
  lines_drawn_ = lines.size();
  std::fputs(text.c_str(), stderr);
}

void JobDisplay::show(const v1::JobStatus& status) {
  if (is_terminal_) return draw(status);
  while (notes_shown_ < status.notes_size()) print_note(status.notes(notes_shown_++));
  if (status.activity() == activity_ && status.elapsed_seconds() < shown_at_ + kSecondsBetweenLines) return;
  activity_ = status.activity();
  shown_at_ = status.elapsed_seconds();
  print_note(headline(status));
}

void require_done(const v1::JobStatus& status) {
  if (status.state() == "done") return;
  throw failure("job " + status.id() +
                (status.state() == "failed" ? " failed: " + status.error() : " was cancelled"));
}

void require_no_regression(const v1::JobStatus& status, const db::Query& query) {
  const std::optional<db::Regression> regression = db::regression_of(query, status.id());
  if (!regression || !regression->is_excessive()) return;
  throw failure(fmt::format(
      "job {0} is {2} slower than job {1}, and --max-regression is {3}; `hone db compare --job {1} --job "
      "{0}` shows the kernels",
      status.id(), regression->baseline, format_share(regression->change), format_share(regression->limit)));
}

Record result_of(const v1::JobStatus& status, const db::Query& query) {
  Record result{{"job", status.id()},
                {"device", status.device()},
                {"trials", status.trials()},
                {"unit", status.unit()},
                {"default_cost", status.default_cost()},
                {"tuned_cost", status.tuned_cost()},
                {"size", json_or_null(status.size())}};
  if (const auto regression = db::regression_of(query, status.id());
      regression && !regression->baseline.empty())
    result.insert(result.end(), {{"baseline_job", regression->baseline},
                                 {"baseline_cost", regression->baseline_cost},
                                 {"change", regression->change}});
  if (status.has_output_error())
    result.insert(result.end(), {{"output_error", status.output_error()},
                                 {"layers", layers_as_json(db::layers_of(query, status.id()))}});
  return result;
}

void print_result(const v1::JobStatus& status, const db::Query& query) {
  if (status.has_output_error()) {
    print_layers(db::layers_of(query, status.id()), status.unit());
    print_trade_offs(db::trade_offs_of(query, status.id()), {status.tuned_cost(), status.output_error()},
                     status.unit());
  }
  print_line(fmt::format("job {}: {} of {} on {}{}", status.id(), counted(status.trials(), "trial"),
                         printable(status.model()), status.device(),
                         status.size().empty() ? "" : ", timed" + db::at_size(status.size())));
  print_line("default  " + format_cost(status.default_cost(), status.unit()));
  const double gain = status.tuned_cost() > 0 ? status.default_cost() / status.tuned_cost() : 1;
  print_line(fmt::format("tuned    {} ({:.2f}x)", format_cost(status.tuned_cost(), status.unit()), gain));
  if (status.has_output_error())
    print_line("error    " + format_share(status.output_error()) + " on held-out samples");
  if (const std::optional<db::Regression> regression = db::regression_of(query, status.id())) {
    print_line(regression->baseline.empty()
                   ? "earlier  none, so this job is the next one's baseline"
                   : fmt::format("earlier  {} in job {}; the change is {:+.1f}%",
                                 format_cost(regression->baseline_cost, status.unit()), regression->baseline,
                                 100 * regression->change));
  }
}

}  // namespace hone::cli
