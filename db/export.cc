// The log, written as JSON Lines.
#include <map>
#include <nlohmann/json.hpp>

#include "db/connection.h"
#include "db/lines.h"
#include "db/log.h"

namespace hone::db {
namespace {

using Json = nlohmann::ordered_json;

// Selects the jobs and tasks to export. ?1 is Selection::best, and ?2 is Selection::jobs as JSON. If a plan's
// or a winner's schedule has ever failed, its trials and their jobs are always exported too (`evidence`), so
// that the importing log does not ship that schedule either.
constexpr const char* kChosen = R"sql(
WITH RECURSIVE shipped AS (
  SELECT job, task, schedule FROM plan_kernels UNION ALL SELECT job, task, schedule FROM winners),
evidence AS MATERIALIZED (
  SELECT s.job AS against, r.id, r.job
  FROM shipped s CROSS JOIN trials r ON (r.task, r.schedule) = (s.task, s.schedule)
    CROSS JOIN jobs a ON a.id = s.job CROSS JOIN jobs b ON b.id = r.job
  WHERE (s.task, s.schedule) IN (SELECT task, schedule FROM trials WHERE status <> 'ok')
    AND (a.target, a.threads, a.codegen_version) = (b.target, b.threads, b.codegen_version)),
ids(id) AS (
  SELECT id FROM jobs
  WHERE (?2 = '[]' OR id IN (SELECT value FROM json_each(?2)))
    AND (NOT ?1 OR state = 'done' OR id IN (SELECT job FROM winners))
  UNION SELECT job FROM evidence JOIN ids ON ids.id = against),
chosen AS (SELECT * FROM jobs WHERE id IN ids),
used AS (
  SELECT job, task FROM plan_kernels UNION SELECT job, task FROM winners
  UNION SELECT job, task FROM trials WHERE NOT ?1),
needed AS (SELECT task, target, threads, codegen_version FROM used JOIN chosen ON id = job)
)sql";

// The query for one type of line. Its order is stable, to keep diffs small when an export is checked in.
std::string rows_of(const LineType& type) {
  const std::string of_chosen = "job IN (SELECT id FROM chosen)";
  const std::map<std::string, std::string> clauses{
      {"device", "?2 = '[]' OR key IN (SELECT device FROM chosen) ORDER BY key"},
      {"task", "key IN (SELECT task FROM needed) ORDER BY key"},
      {"space", "(task, target, threads, codegen_version) IN needed ORDER BY 1, 2, 3, 4, 5"},
      {"job", "id IN (SELECT id FROM chosen) ORDER BY started_at, rowid"},
      {"trial", "+" + of_chosen +
                    " AND (NOT ?1 OR id IN (SELECT id FROM evidence WHERE against IN ids)) ORDER BY rowid"},
      {"winner", of_chosen + " ORDER BY 1, 2, 3, 4, 5"},
      {"cover", of_chosen + " ORDER BY rowid"},
      {"layer", of_chosen + " ORDER BY 1, 2"},
      {"trade_off", of_chosen + " ORDER BY 1, 2"},
      {"kernel", of_chosen + " ORDER BY rowid"},
      {"milestone", "NOT ?1 AND " + of_chosen + " ORDER BY 1, 2"}};
  return kChosen + ("SELECT " + columns_of(type)) + " FROM " + type.table + " WHERE " + clauses.at(type.name);
}

Json value_of(const Cell& cell, Form form) {
  if (const auto* integer = std::get_if<int64_t>(&cell)) return *integer;
  if (const auto* real = std::get_if<double>(&cell)) return *real;
  if (const auto* words = std::get_if<std::string>(&cell))
    return form >= Form::schedule ? Json::parse(*words) : Json(*words);
  return nullptr;
}

std::string line_of(const Json& record) {
  return record.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace

void Log::export_lines(const Selection& selection, const std::function<void(std::string_view)>& write) const {
  for (const std::string& job : selection.jobs) require_job(job);
  const Row parameters{int64_t{selection.best ? 1 : 0}, Json(selection.jobs).dump()};
  read_apart([&](Connection& reader) {
    reader.snapshot([&] {
      write(line_of({{"type", kHeaderType}, {"format", kLinesFormat}}));
      for (const LineType& type : line_types()) {
        reader.for_each_row(rows_of(type), parameters, [&](const Row& row) {
          Json record{{"type", type.name}};
          for (size_t i = 0; i < row.size(); ++i)
            record[type.fields[i].name] = value_of(row[i], type.fields[i].form);
          if (type.name == "job")
            record["kernels"] =
                whole(reader.run("SELECT count(*) FROM plan_kernels WHERE job = ?", {row[0]})[0][0]);
          write(line_of(record));
        });
      }
    });
  });
}

}  // namespace hone::db
