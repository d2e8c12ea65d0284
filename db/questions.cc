// The queries have their values written in as literals, because they may be sent to a server as plain text,
// as `hone db sql` does. A CROSS JOIN fixes the order in which SQLite visits the tables.
#include "db/questions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "db/connection.h"
#include "support/text.h"

namespace hone::db {
namespace {

class Conditions {
 public:
  void add(const std::string& condition) { parts_.push_back(condition); }
  // `form` has {0} where the value goes.
  void add(const char* form, const std::string& value) {
    if (!value.empty()) add(fmt::format(fmt::runtime(form), literal(value)));
  }
  void add_any_of(const std::string& column, std::vector<std::string> values) {
    std::ranges::transform(values, values.begin(), literal);
    if (!values.empty()) add(fmt::format("{} IN ({})", column, fmt::join(values, ", ")));
  }

  bool empty() const { return parts_.empty(); }
  std::string sql() const { return empty() ? "true" : fmt::format("({})", fmt::join(parts_, ") AND (")); }

 private:
  std::vector<std::string> parts_;
};

constexpr const char* kIsModel = "{0} IN (model, name, model_hash)";
// A prefix match, written as a range so that it uses the index. 1114111 is the last Unicode code point.
constexpr const char* kIsTask = "key >= {0} AND key < {0} || char(1114111)";
// Matches a whole shape or its leading words. So "128x384x1536" finds that matmul at each size, and a
// convolution's input shape finds it with any weights.
constexpr const char* kHasShape = "shape = {0} OR instr(shape, {0} || ' ') = 1";
// All known knob names. Winners are read too, because logs of schema version 1 have no spaces.
constexpr const char* kKnobs =
    "(SELECT key FROM spaces, json_each(knobs) UNION ALL SELECT key FROM winners, json_each(schedule))";

std::vector<std::string> first_column(const Table& table) {
  std::vector<std::string> values;
  for (const Row& row : table.rows) values.push_back(text(row[0]));
  return values;
}

void require_known(const Query& query, const std::string& what, const std::string& value,
                   const std::string& table, const std::string& column, const char* condition) {
  constexpr int kMostChoices = 5000;
  Conditions matches;
  matches.add(condition, value);
  if (matches.empty() ||
      !query(fmt::format("SELECT 1 FROM {} WHERE {} LIMIT 1", table, matches.sql())).rows.empty())
    return;
  const std::vector<std::string> known = first_column(
      query(fmt::format("SELECT DISTINCT {} FROM {} ORDER BY 1 LIMIT {}", column, table, kMostChoices)));
  throw bad_input(fmt::format("the log has no {} '{}'{}{}", what, value, suggestion_for(value, known),
                              known.empty() ? "" : "; it has " + list_in_words(known, 5)));
}

void check(const Query& query, const Filter& filter) {
  require_known(query, "model", filter.model, "jobs", "model", kIsModel);
  require_known(query, "task", filter.task, "tasks", "key", kIsTask);
  require_known(query, "kind", filter.kind, "tasks", "kind", "kind = {0}");
  require_known(query, "shape", filter.shape, "tasks", "shape", kHasShape);
  for (const std::string& key : filter.devices)
    require_known(query, "device", key, "devices", "key", "key = {0}");
  for (const std::string& id : filter.jobs) require_known(query, "job", id, "jobs", "id", "id = {0}");
  for (const std::string& knob : filter.knobs) {
    if (!is_plain_word(knob)) throw bad_input("'" + knob + "' is no knob's name; `hone tasks` lists them");
    require_known(query, "knob", knob, kKnobs, "key", "key = {0}");
  }
  std::vector<std::string> statuses(kTrialStatusNames.begin(), kTrialStatusNames.end());
  statuses.emplace_back("failed");
  if (!filter.status.empty() && std::ranges::count(statuses, filter.status) == 0) {
    throw bad_input("unknown status '" + filter.status + "'" + suggestion_for(filter.status, statuses) +
                    "; there are " + list_in_words(statuses));
  }
}

void add_tasks(const Filter& filter, const std::string& column, Conditions& conditions) {
  Conditions own;
  own.add(kIsTask, filter.task);
  own.add("kind = {0}", filter.kind);
  own.add(kHasShape, filter.shape);
  if (!own.empty()) conditions.add(column + " IN (SELECT key FROM tasks WHERE " + own.sql() + ")");
}

void add_setting(const Filter& filter, const std::string& table, Conditions& conditions) {
  conditions.add_any_of(table + ".device", filter.devices);
  if (filter.threads) conditions.add(fmt::format("{}.threads = {}", table, *filter.threads));
}

std::string knob_columns(const Filter& filter, const std::string& schedule) {
  std::string columns;
  for (const std::string& knob : filter.knobs)
    columns += fmt::format(R"(, json_extract({0}, '$."{1}"') AS "knob.{1}")", schedule, knob);
  return columns;
}

// The filter as conditions on the winners `w`. A model's tasks may have been won by another model's job.
Conditions of_winners(const Filter& filter) {
  Conditions conditions;
  // Keep only the newest code generator's winner. The first subquery is evaluated once, and spares most rows
  // the second.
  conditions.add(
      "w.codegen_version = (SELECT max(codegen_version) FROM winners) OR "
      "w.codegen_version = (SELECT max(codegen_version) FROM winners "
      "WHERE task = w.task AND device = w.device AND target = w.target AND threads = w.threads)");
  add_tasks(filter, "w.task", conditions);
  add_setting(filter, "w", conditions);
  if (!filter.jobs.empty()) {
    Conditions jobs;
    jobs.add_any_of("job", filter.jobs);
    conditions.add(
        fmt::format("{0} OR (w.task, w.device, w.threads) IN "
                    "(SELECT task, device, threads FROM plan_kernels JOIN jobs ON id = job WHERE {0})",
                    jobs.sql()));
  }
  conditions.add("w.decided_at >= {0}", filter.since);
  conditions.add("w.decided_at <= {0}", filter.until);
  const std::string of_model = std::string("job IN (SELECT id FROM jobs WHERE ") + kIsModel + ")";
  conditions.add(("w.task IN (SELECT task FROM plan_kernels WHERE " + of_model +
                  " UNION SELECT task FROM winners WHERE " + of_model + ")")
                     .c_str(),
                 filter.model);
  return conditions;
}

// The finished job to compare `job` with. One with another target, threads or options differs in cost
// whatever its schedules, so it is the last resort.
std::string earlier_job(const Query& query, const std::string& job, const std::string& until) {
  Conditions conditions;
  conditions.add("b.id = {0} AND a.state = 'done' AND a.started_at < b.started_at", job);
  conditions.add("a.started_at <= {0}", until);
  const Table found =
      query("SELECT a.id FROM jobs b JOIN jobs a USING(model, device) WHERE " + conditions.sql() +
            " ORDER BY (a.target, a.threads, a.options) = (b.target, b.threads, b.options) DESC, "
            "a.started_at DESC LIMIT 1");
  if (found.rows.empty())
    throw bad_input(
        "no earlier job of that model and device has finished; name the other with a second --job");
  return text(found.rows[0][0]);
}

// This and kernels_of_device return SQL that selects task, count, cost, unit, schedule and threads.
std::string kernels_of_job(const Query& query, const std::string& job) {
  const std::string state = first_column(query("SELECT state FROM jobs WHERE id = " + literal(job))).at(0);
  if (state != "done") throw bad_input("job " + job + " has no plan to compare: its state is " + state);
  return "SELECT task, count, cost, unit, schedule, threads "
         "FROM plan_kernels JOIN jobs ON id = job WHERE job = " +
         literal(job);
}

std::string kernels_of_device(Filter filter, const std::string& device) {
  filter.devices = {device};
  // SQLite takes the other columns from the row that has the maximum.
  return "SELECT task, 1 AS count, cost, unit, schedule, w.threads AS threads, max(decided_at) "
         "FROM winners w JOIN jobs ON id = job WHERE " +
         of_winners(filter).sql() + " GROUP BY task";
}

}  // namespace

// A task's layout, under one of its schedules. In rows of older code versions, a schedule's `layout` knob may
// be "swapped", which flips the letter of the operand that the shape names: " with a " means A, and any other
// " with " means B.
std::string layout_under(const std::string& schedule) {
  return fmt::format(R"sql(CASE
WHEN NOT instr(t.shape, ' with ') OR json_extract({}, '$.layout') IS NOT 'swapped' THEN t.layout
WHEN instr(t.shape, ' with a ') THEN iif(t.layout LIKE 'N_', 'T', 'N') || substr(t.layout, 2)
ELSE substr(t.layout, 1, 1) || iif(t.layout LIKE '_N', 'T', 'N') END)sql",
                     schedule);
}

Table best_schedules(const Query& query, const Filter& filter) {
  check(query, filter);
  return query(
      "SELECT w.task, t.kind, w.target, w.device, w.threads, w.schedule, w.cost, j.unit, "
      "t.shape, " +
      layout_under("w.schedule") + " AS layout, w.job, w.decided_at" + knob_columns(filter, "w.schedule") +
      " FROM winners w CROSS JOIN jobs j ON j.id = w.job CROSS JOIN tasks t ON t.key = w.task WHERE " +
      of_winners(filter).sql() + " ORDER BY w.device, w.threads, w.task");
}

Table trials(const Query& query, const Filter& filter) {
  check(query, filter);
  Conditions of_jobs;
  of_jobs.add(kIsModel, filter.model);
  of_jobs.add_any_of("id", filter.jobs);
  add_setting(filter, "jobs", of_jobs);
  Conditions conditions;
  if (!of_jobs.empty()) conditions.add("r.job IN (SELECT id FROM jobs WHERE " + of_jobs.sql() + ")");
  add_tasks(filter, "r.task", conditions);
  if (!filter.status.empty() && filter.status != "ok") conditions.add("r.status <> 'ok'");
  // The unary plus stops SQLite from scanning by the time index when another index is more selective.
  const std::string time = conditions.empty() ? "r.measured_at" : "+r.measured_at";
  conditions.add("r.status = {0}", filter.status == "failed" ? "" : filter.status);
  conditions.add("r.measured_at >= {0}", filter.since);
  conditions.add("r.measured_at <= {0}", filter.until);
  Table table = query(fmt::format(R"sql(
SELECT r.id, r.job, r.task, t.kind, j.target, j.device, r.agent, j.threads, r.schedule, r.status, r.detail,
  r.cost, r.baseline_cost, j.unit, j.hone_version, r.measured_at, t.shape{}
FROM trials r CROSS JOIN jobs j ON j.id = r.job CROSS JOIN tasks t ON t.key = r.task
WHERE {} ORDER BY {} DESC, r.rowid DESC LIMIT {})sql",
                                  knob_columns(filter, "r.schedule"), conditions.sql(), time,
                                  filter.limit.value_or(-1)));
  std::ranges::reverse(table.rows);
  return table;
}

Comparison compare(const Query& query, const Filter& filter) {
  const bool of_jobs = !filter.jobs.empty();
  if (of_jobs ? filter.jobs.size() > 2 || !filter.devices.empty() : filter.devices.size() != 2)
    throw bad_input(
        "name what to compare: two --device, two --job, or one --job to hold against the one before it");
  const bool picks_job = filter.jobs.size() == 1;
  if (of_jobs && (!filter.model.empty() || filter.threads || !filter.since.empty() ||
                  (!picks_job && !filter.until.empty())))
    throw bad_input("a job has its own model, threads and time, so those flags go with --device");
  check(query, filter);
  const std::vector<std::string>& named = of_jobs ? filter.jobs : filter.devices;
  Comparison comparison{picks_job ? earlier_job(query, named[0], filter.until) : named[0], named.back()};
  const auto kernels_of = [&](const std::string& name) {
    return of_jobs ? kernels_of_job(query, name) : kernels_of_device(filter, name);
  };
  Conditions conditions;
  add_tasks(filter, "key", conditions);
  // A kernel that only one job has is part of the difference between the two.
  comparison.table = query(fmt::format(R"sql(
WITH a AS MATERIALIZED ({}), b AS MATERIALIZED ({})
SELECT key AS task, kind, shape, a.count AS count_a, a.cost AS cost_a, a.unit AS unit_a,
  b.count AS count_b, b.cost AS cost_b, b.unit AS unit_b, iif(a.unit = b.unit, b.cost / a.cost, NULL) AS ratio,
  iif(a.unit <> b.unit, NULL, iif(b.task IS NULL, 0, b.count * b.cost) - iif(a.task IS NULL, 0, a.count * a.cost)) AS change,
  a.schedule AS schedule_a, b.schedule AS schedule_b, a.threads AS threads_a, b.threads AS threads_b
FROM tasks LEFT JOIN a ON a.task = key LEFT JOIN b ON b.task = key
WHERE key IN (SELECT task FROM a {} SELECT task FROM b) AND {} ORDER BY change DESC, key)sql",
                                       kernels_of(comparison.first), kernels_of(comparison.second),
                                       of_jobs ? "UNION" : "INTERSECT", conditions.sql()));
  return comparison;
}

std::set<std::string> tuned_tasks(const Query& query, const Setting& setting) {
  const std::vector<std::string> keys = first_column(query(fmt::format(
      "SELECT task FROM winners WHERE device = {} AND target = {} AND threads = {} AND codegen_version = {}",
      literal(setting.device), literal(setting.target), setting.threads, setting.codegen_version)));
  return {keys.begin(), keys.end()};
}

}  // namespace hone::db
