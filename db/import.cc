// Checks a JSON Lines export and adds it to the log.
//
// An import is one transaction, unless the file is large and a server or a job is using the log. Then it
// first runs on a copy of the log, so that a bad line still adds nothing, and is then applied in short
// transactions (slices.h). A `done` job is inserted as `failed`, and becomes `done` only after the last line,
// so that no build sees half a plan.
#include <algorithm>
#include <istream>
#include <map>
#include <nlohmann/json.hpp>

#include "db/connection.h"
#include "db/faults.h"
#include "db/import_rights.h"
#include "db/line_reading.h"
#include "db/lines.h"
#include "db/log.h"
#include "db/presence.h"
#include "db/slices.h"
#include "support/files.h"
#include "support/text.h"

namespace hone::db {
namespace {

constexpr int64_t kLongestSingleTransaction = int64_t{256} << 10;  // In bytes of the file.
const std::string kStillImporting = "its import has not finished";

// Whether the space `knobs` allows every value in the schedule.
bool lists(const Json& knobs, const Json& schedule) {
  for (const auto& [name, value] : schedule.get_ref<const Json::object_t&>()) {
    if (!knobs.contains(name) || std::ranges::count(knobs[name], value) == 0) return false;
  }
  return true;
}

// The SQL that inserts one line of this type. Existing rows are kept, except for a job that has ended since
// it was last imported, and a winner that is older than the line's or is dated in the future.
std::string insertion_of(const LineType& type) {
  std::string values;
  for (const Field& field : type.fields) values += (values.empty() ? "? AS " : ", ? AS ") + field.name;
  const std::string start = "INSERT INTO " + type.table + "(" + columns_of(type) +
                            ") SELECT * FROM (SELECT " + values + ") w WHERE ";
  const auto update = [](const std::string& columns) {
    std::string sources;
    for (const std::string& column : split(columns, ", "))
      sources += (sources.empty() ? "excluded." : ", excluded.") + column;
    return " ON CONFLICT DO UPDATE SET (" + columns + ") = (" + sources + ") WHERE ";
  };
  if (type.name == "job") {
    return start + "true" + update(columns_of(type)) +
           "jobs.owner IS NULL AND jobs.ended_at IS NULL AND jobs.forgotten_at IS NULL AND "
           "(excluded.ended_at IS NOT NULL OR "
           "(excluded.state = 'done' AND jobs.error = " +
           literal(kStillImporting) + ")) RETURNING 1";
  }
  if (type.name == "winner") {
    return start + "NOT " + kHasFailed + update("job, schedule, cost, decided_at") +
           "excluded.decided_at > winners.decided_at OR (excluded.job <> winners.job AND "
           "winners.decided_at > strftime('%Y-%m-%dT%H:%M:%fZ')) RETURNING 1";
  }
  return start + "true ON CONFLICT DO NOTHING RETURNING 1";
}

}  // namespace

class Log::Import {
 public:
  Import(Log& log, std::istream& lines, const Caller& caller, bool is_sliced = false)
      : log_(log),
        lines_(lines),
        is_sliced_(is_sliced),
        connection_(*log.connection_),
        caller_(caller),
        now_(text(connection_.run("SELECT strftime('%Y-%m-%dT%H:%M:%fZ')")[0][0])) {
    for (const LineType& type : line_types()) {
      insertions_.push_back(insertion_of(type));
      added_.emplace_back(type.name, 0);
    }
  }

  Counts run() {
    lines_.clear();
    lines_.seekg(0);
    if (is_sliced_) {
      work_in_slices(connection_, [this] { return step(); });
    } else {
      connection_.transaction([this] {
        while (step()) {
        }
      });
    }
    return added_;
  }

 private:
  // A `done` job's line states how many kernels its plan has. That is checked after the last line.
  struct Promise {
    int64_t line = 0;
    int64_t kernels = 0;
    // The job's line, if the job is logged as failed until its plan is complete.
    std::optional<Json> deferred;
  };

  // Imports one line or, once all are read, checks and completes one job. Returns whether there is more to
  // do.
  bool step() {
    try {
      if (std::string line; read_line(lines_, line)) {
        if (line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
        if (line.find_first_not_of(" \t\r") != std::string::npos) take(parse_line(line));
        ++number_;
        return true;
      }
      if (const auto next = promises_.extract(promises_.empty() ? "" : promises_.begin()->first)) {
        number_ = next.mapped().line;
        check_plan(next.key(), next.mapped().kernels);
        if (const std::optional<Json>& job = next.mapped().deferred) add(type_of(*job), *job);
        return true;
      }
    } catch (const Forbidden& error) {
      throw Forbidden("line " + std::to_string(number_) + ": " + error.what());
    } catch (const Error& error) {
      throw error.fault() == Fault::bad_input ? error.within("line " + std::to_string(number_)) : error;
    }
    if (!has_header_) throw bad_input("it is empty");
    connection_.run("DELETE FROM winners AS w WHERE " + kHasFailed);
    return false;
  }

  static const LineType& type_of(const Json& record) {
    const Json name = record.value("type", Json());
    const auto type = std::ranges::find_if(line_types(), [&](const LineType& it) { return name == it.name; });
    if (type == line_types().end()) throw bad_input("its \"type\" is " + name.dump() + ", which is unknown");
    return *type;
  }

  static Row row_of(const LineType& type, const Json& record) {
    Row row;
    for (const Field& field : type.fields) row.push_back(cell_of(record, field));
    return row;
  }

  void take(Json record) {
    const Json name = record.value("type", Json());
    if (name == kHeaderType) return take_header(record);
    if (!has_header_) throw bad_input("the file does not start as `hone db export` starts one");
    const LineType& type = type_of(record);
    if (name == "job" && (record["state"] == "queued" || record["state"] == "running")) {
      record["state"] = "failed";
      record["error"] = "it had not ended when its log was exported";
    }
    for (const Field& field : type.fields) {
      if (field.if_absent != nullptr && record[field.name].is_null()) record.erase(field.name);
    }
    Row row = row_of(type, record);
    check(type.name, record);
    if (!is_sliced_ || name != "job" || record["state"] != "done") return add(type, record, std::move(row));
    promises_.at(record["id"]).deferred = record;
    record.update({{"state", "failed"}, {"error", kStillImporting}, {"ended_at", nullptr}});
    const Counts before = added_;  // The job is counted later, when its deferred line is added.
    add(type, record);
    added_ = before;
  }

  void add(const LineType& type, const Json& record) { add(type, record, row_of(type, record)); }

  void add(const LineType& type, const Json& record, Row row) {
    const auto words = [&](const char* field) {
      const auto value = record.find(field);
      return value != record.end() && value->is_string() ? value->get<std::string>() : "";
    };
    const ImportedLine line{type.name, words(type.name == "job" ? "id" : "job"), words("task"), words("id")};
    const bool is_choice = type.name == "winner" || type.name == "kernel" || type.name == "cover" ||
                           type.name == "layer" || type.name == "trade_off";
    if (is_choice && is_forgotten(line.job)) return;
    for (size_t i = 0; i < row.size(); ++i) {
      const Field& field = type.fields[i];
      if (field.form == Form::time && text(row[i]) > now_)
        row[i] = type.name == "winner" ? end_of(line.job) : now_;
      if (field.name == "user" && !caller_.is_admin) row[i] = caller_.name;
    }
    const size_t index = &type - line_types().data();
    const auto insert = [&] { return !connection_.run(insertions_[index], row).empty(); };
    added_[index].second += insert_as(caller_, connection_, line, insert) ? 1 : 0;
  }

  // The job's end time, which replaces a winner's date if that is in the future. Unlike the current time, it
  // is the same when the file is imported again.
  std::string end_of(const std::string& job) {
    if (const auto promise = promises_.find(job); promise != promises_.end()) {
      if (const std::optional<Json>& line = promise->second.deferred;
          line && line->value("ended_at", Json()).is_string())
        return std::min<std::string>(now_, line->at("ended_at"));
    }
    return std::min(now_, text(connection_.run("SELECT coalesce(ended_at, started_at) FROM jobs WHERE id = ?",
                                               {job})[0][0]));
  }

  bool is_forgotten(const std::string& job) {
    return !connection_.run("SELECT 1 FROM jobs WHERE id = ? AND forgotten_at IS NOT NULL", {job}).empty();
  }

  void take_header(const Json& record) {
    const int64_t format = whole(cell_of(record, {"format", Form::integer}));
    if (format > kLinesFormat) {
      throw bad_input("the file is from a newer hone (its format is " + std::to_string(format) +
                      ", and this hone reads up to " + std::to_string(kLinesFormat) + ")");
    }
    has_header_ = true;
  }

  void check(const std::string& type, const Json& record) {
    if (type == "device") {
      log_.check_hardware({.key = record["key"],
                           .description = record["description"],
                           .target = record["target"],
                           .accelerator = record["accelerator"],
                           .unit = record.value("unit", "ns")},
                          true);
    } else if (type == "space") {
      require("tasks", "key", record, "task");
      spaces_.clear();
    } else if (type == "job") {
      check_choice(record, "state", {"done", "failed", "cancelled"});
      if (record["state"] == "done")
        promises_[record["id"]] = {number_, whole(cell_of(record, {"kernels", Form::integer}))};
    } else if (type == "trial") {
      check_choice(record, "status", {kTrialStatusNames.begin(), kTrialStatusNames.end()});
      if (record["status"] == "ok") cell_of(record, {"cost", Form::cost});
    } else if (type == "winner") {
      require("devices", "key", record, "device");
      if (!caller_.is_admin) check_setting(record);
    } else if (type == "milestone" || type == "cover" || type == "layer" || type == "trade_off") {
      require("jobs", "id", record, "job");
    } else if (type == "kernel") {
      check_choice(record, "source", {"tuned", "transferred", "default"});
    }
    if (type == "trial" || type == "winner" || type == "kernel") check_schedule(record);
  }

  void require(const std::string& table, const std::string& column, const Json& record,
               const std::string& field) {
    const std::string key = record[field];
    if (connection_.run("SELECT 1 FROM " + table + " WHERE " + column + " = ?", {key}).empty())
      throw bad_input("the " + field + " " + key + " is neither in the log nor on an earlier line");
  }

  // A user's rights over a winner are checked through its job's setting, so the two settings must match.
  void check_setting(const Json& winner) {
    require("jobs", "id", winner, "job");
    const Setting own = log_.require_job(winner["job"]).setting;
    if (winner["device"] != own.device || winner["target"] != own.target ||
        winner["threads"] != own.threads || winner["codegen_version"] != own.codegen_version)
      throw bad_input("its device, target, threads and codegen_version must be those of its job");
  }

  // Checks the schedule against its task's logged spaces. Logs of schema version 1 have none, and then any
  // schedule passes. That is safe, because a build checks each schedule against the real space.
  void check_schedule(const Json& record) {
    const std::string task = record["task"];
    const auto [entry, is_new] = spaces_.try_emplace({record["job"], task});
    if (is_new) {
      require("jobs", "id", record, "job");
      require("tasks", "key", record, "task");
      for (const Row& row :
           connection_.run("SELECT knobs FROM spaces JOIN jobs USING(target, threads, codegen_version) "
                           "WHERE id = ? AND task = ?",
                           {entry->first.first, task}))
        entry->second.push_back(Json::parse(text(row[0])));
    }
    const Json& schedule = record["schedule"];
    const auto holds_it = [&](const Json& knobs) { return lists(knobs, schedule); };
    if (!entry->second.empty() && std::ranges::none_of(entry->second, holds_it))
      throw bad_input("the schedule " + schedule.dump() + " is outside the space of the task " + task);
    if (spaces_.size() > kMostSpaces) spaces_.clear();
  }

  void check_plan(const std::string& job, int64_t kernels) {
    const int64_t found =
        whole(connection_.run("SELECT count(*) FROM plan_kernels WHERE job = ?", {job})[0][0]);
    if (found == kernels || is_forgotten(job)) return;

    throw bad_input("the plan of job " + job + " has " + std::to_string(found) + " of its " +
                    std::to_string(kernels) + " kernels; is the file cut short?");
  }

  static constexpr size_t kMostSpaces = 4096;

  Log& log_;
  std::istream& lines_;
  bool is_sliced_;
  Connection& connection_;
  const Caller& caller_;
  std::string now_;
  std::vector<std::string> insertions_;
  Counts added_;
  int64_t number_ = 1;  // The current line's number.
  bool has_header_ = false;
  std::map<std::string, Promise> promises_;
  std::map<std::pair<std::string, std::string>, std::vector<Json>> spaces_;  // By job and task.
};

Counts Log::import_lines(std::istream& lines, const Caller& caller) {
  const bool is_sliced =
      lines.seekg(0, std::ios::end).tellg() > kLongestSingleTransaction && presence_->is_anyone_running();
  std::string outcome = "; nothing was added";
  try {
    if (!is_sliced) return Import(*this, lines, caller).run();
    Log apart = open(file());
    {
      const TemporaryFolder folder;
      Log rehearsal(apart.connection_->copy_to(folder.path() / "rehearsal.db"), {});
      rehearsal.connection_->run_script("PRAGMA journal_mode = DELETE; PRAGMA foreign_keys = ON");
      Import(rehearsal, lines, caller).run();
    }
    outcome = "; a part may have been added, and the same import adds the rest";
    return Import(apart, lines, caller, true).run();
  } catch (const Forbidden& error) {
    throw Forbidden(error.what() + outcome);
  } catch (const Error& error) {
    throw Error(error.fault(), error.what() + outcome);
  }
}

}  // namespace hone::db
