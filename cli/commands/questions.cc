// The commands of `hone db` that only read.
#include "db/questions.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/quantities.h"
#include "cli/table_flags.h"
#include "support/error.h"
#include "support/text.h"

namespace hone::cli {
namespace {

struct Flags {
  LogFlags log;
  db::Filter filter;
  std::string sql;
  TableFlags format;
};

Table table_of(db::Table answer) {
  Table table{answer.columns, {}};
  for (std::vector<db::Cell>& cells : answer.rows) {
    std::vector<Cell>& row = table.rows.emplace_back();
    row.reserve(cells.size());
    for (db::Cell& cell : cells) std::visit([&](auto& value) { row.emplace_back(std::move(value)); }, cell);
    cells = std::vector<db::Cell>();
  }
  return table;
}

// {"a":"packed","unroll":2} as a=packed unroll=2.
std::string knobs_of(std::string schedule) {
  std::erase_if(schedule, [](char letter) { return letter == '{' || letter == '}' || letter == '"'; });
  std::ranges::replace(schedule, ':', '=');
  std::ranges::replace(schedule, ',', ' ');
  return schedule;
}

// Formats a cell for people. Every real column except "ratio" is a cost.
Cell readable(const std::string& column, const Cell& cell, std::string_view unit) {
  if (const auto* words = std::get_if<std::string>(&cell)) {
    if (column == "schedule") return knobs_of(*words);
    if (column == "measured_at") return replace_all(words->substr(0, words->find('.')), "T", " ");
  } else if (const auto* number = std::get_if<double>(&cell)) {
    if (column == "ratio") return fmt::format("{:.2f}", *number);
    return (*number < 0 ? "-" : "") + format_cost(std::abs(*number), unit);
  }
  return cell;
}

size_t place_of(const Table& table, std::string_view column) {
  return std::ranges::find(table.columns, column) - table.columns.begin();
}

// The columns that may hold the unit of this column's costs, in order of preference. A comparison has a unit
// for each side, and either side may lack a kernel.
std::vector<size_t> places_of_unit(const Table& table, const std::string& column) {
  if (const size_t place = place_of(table, "unit"); place < table.columns.size()) return {place};
  if (column.ends_with("_a")) return {place_of(table, "unit_a")};
  return {place_of(table, "unit_b"), place_of(table, "unit_a")};
}

std::string_view first_text(const std::vector<Cell>& row, const std::vector<size_t>& places) {
  for (const size_t place : places) {
    if (const auto* text = std::get_if<std::string>(&row[place])) return *text;
  }
  return "";
}

// Selects `columns`, and formats costs with their units. Any --knob columns replace the schedule.
Table for_people(const Table& all, std::vector<std::string> columns) {
  for (const std::string& column : all.columns) {
    if (!column.starts_with("knob.")) continue;
    std::erase(columns, "schedule");
    columns.push_back(column);
  }
  Table table{columns, std::vector(all.rows.size(), std::vector<Cell>(columns.size()))};
  for (size_t column = 0; column < columns.size(); ++column) {
    const size_t place = place_of(all, columns[column]);
    const std::vector<size_t> units = places_of_unit(all, columns[column]);
    for (size_t row = 0; row < all.rows.size(); ++row) {
      const std::vector<Cell>& cells = all.rows[row];
      table.rows[row][column] = readable(columns[column], cells[place], first_text(cells, units));
    }
  }
  return table;
}

void print(const Flags& flags, db::Table answer, const std::vector<std::string>& columns_for_people = {}) {
  const Table table = table_of(std::move(answer));
  if (flags.format.is_for_programs() || columns_for_people.empty()) return flags.format.print(table);
  flags.format.print(for_people(table, columns_for_people));
}

db::Filter filter_of(const Flags& flags) {
  db::Filter filter = flags.filter;
  filter.jobs = flags.log.job_ids(filter.jobs);
  filter.model = std::filesystem::path(filter.model).filename();
  // Accept commas between extents, but keep those after " at ", as in "nxm at n=1, m=8".
  const size_t extents_end = std::min(filter.shape.find(" at "), filter.shape.size());
  std::replace(filter.shape.begin(), filter.shape.begin() + extents_end, ',', 'x');
  if (!filter.since.empty()) filter.since = parse_moment(filter.since, "--since", false);
  if (!filter.until.empty()) filter.until = parse_moment(filter.until, "--until", true);
  return filter;
}

void best(const Flags& flags) {
  print(flags, db::best_schedules(flags.log.open_for_queries(), filter_of(flags)),
        {"task", "shape", "layout", "device", "threads", "cost", "schedule"});
}

void trials(const Flags& flags) {
  print(flags, db::trials(flags.log.open_for_queries(), filter_of(flags)),
        {"measured_at", "task", "agent", "status", "cost", "schedule", "detail"});
}

void compare(const Flags& flags) {
  db::Comparison comparison = db::compare(flags.log.open_for_queries(), filter_of(flags));
  print_note("a is " + comparison.first + ", and b is " + comparison.second);
  std::vector<std::string> columns{"task", "shape", "cost_a", "cost_b", "ratio"};
  if (flags.filter.jobs.empty()) {
    columns.insert(columns.end(), {"threads_a", "threads_b"});
  } else {
    columns.insert(columns.end(), {"count_a", "count_b", "change"});
  }
  print(flags, std::move(comparison.table), columns);
}

void sql(const Flags& flags) { print(flags, flags.log.open_for_queries()(flags.sql)); }

void add_filters(Command& command, db::Filter& filter) {
  command.add({"--model", "NAME", "A model's file, library name or hash"}, filter.model);
  command.add({"--task", "KEY", "A task's key, or the start of one"}, filter.task);
  command.add({"--kind", "KIND", "matmul, conv, depthwise..."}, filter.kind);
  command.add({"--shape", "128x384x1536", "A task's shape, as `hone tasks` shows it"}, filter.shape);
  command.add({"--device", "KEY", "A kind of device; may repeat"}, filter.devices);
  command.add({"--threads", "N", "What was tuned for so many"}, filter.threads, 1);
  command.add({"--job", "ID", "A job; may repeat"}, filter.jobs);
  command.add({"--since", "WHEN", "A date in UTC such as 2026-01-31, or an age such as 7d"}, filter.since);
  command.add({"--until", "WHEN", "Likewise"}, filter.until);
}

}  // namespace

void add_questions(Command& db) {
  const auto flags = std::make_shared<Flags>();
  const auto add = [&](const std::string& name, const char* summary, const char* arguments,
                       void (*action)(const Flags&)) {
    Command command = db.add_command(name, summary, "hone db " + name + " " + arguments);
    if (action == sql) command.add({"QUERY", "SQL", "One statement", true}, flags->sql);
    if (action != sql) add_filters(command, flags->filter);
    if (action == best || action == trials)
      command.add({"--knob", "NAME", "Give this knob a column; may repeat"}, flags->filter.knobs);
    if (action == trials) {
      command.add({"--status", "STATUS",
                   "ok, wrong_result, build_failed, crashed, timeout, or failed for all but ok"},
                  flags->filter.status);
      command.add({"--limit", "N", "Only the newest so many"}, flags->filter.limit, 1);
    }
    flags->log.add_to(command);
    flags->format.add_to(command);
    command.on_run([flags, action] { action(*flags); });
  };
  add("best", "List each task's best schedule", "--shape 128x384x1536 --knob tile", best);
  add("trials", "List trials, oldest first", "--status failed --since 1d", trials);
  add("compare", "Hold two jobs or two devices side by side, kernel by kernel", "--job ID --until 7d",
      compare);
  add("sql", "Run a query that only reads", "'SELECT status, count(*) FROM trial_log GROUP BY status'", sql);
}

}  // namespace hone::cli
