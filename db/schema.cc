#include "db/schema.h"

#include <array>

namespace hone::db {
namespace {

constexpr int64_t kApplicationId = 0x686f6e65;  // "hone"

constexpr const char* kVersion1 = R"sql(
CREATE TABLE devices(
  key TEXT PRIMARY KEY, description TEXT NOT NULL, target TEXT NOT NULL, cores INTEGER NOT NULL);

CREATE TABLE tasks(
  key TEXT PRIMARY KEY, kind TEXT NOT NULL, shape TEXT NOT NULL, layout TEXT NOT NULL, flop INTEGER NOT NULL,
  traits TEXT NOT NULL);

CREATE TABLE jobs(
  id TEXT PRIMARY KEY, model TEXT NOT NULL, model_hash TEXT NOT NULL, options TEXT NOT NULL, name TEXT NOT NULL,
  device TEXT NOT NULL, target TEXT NOT NULL, threads INTEGER NOT NULL,
  codegen_version INTEGER NOT NULL, unit TEXT NOT NULL, hone_version TEXT NOT NULL,
  state TEXT NOT NULL CHECK(state IN ('queued', 'running', 'done', 'failed', 'cancelled')),
  error TEXT, default_cost REAL, tuned_cost REAL,
  owner TEXT,
  started_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
  ended_at TEXT);

CREATE TABLE trials(
  id TEXT PRIMARY KEY, job TEXT NOT NULL REFERENCES jobs, task TEXT NOT NULL REFERENCES tasks,
  agent TEXT NOT NULL, schedule TEXT NOT NULL, code_hash TEXT,
  status TEXT NOT NULL CHECK(status IN ('ok', 'wrong_result', 'build_failed', 'crashed', 'timeout')),
  detail TEXT, cost REAL, baseline_cost REAL, relative_cost REAL,
  measured_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')));
CREATE INDEX trials_by_task ON trials(task);
CREATE INDEX trials_by_job ON trials(job);

CREATE TABLE winners(
  task TEXT NOT NULL REFERENCES tasks, device TEXT NOT NULL REFERENCES devices, target TEXT NOT NULL,
  threads INTEGER NOT NULL, codegen_version INTEGER NOT NULL,
  job TEXT NOT NULL REFERENCES jobs, schedule TEXT NOT NULL, cost REAL NOT NULL,
  decided_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
  PRIMARY KEY(task, device, target, threads, codegen_version));

CREATE TABLE plan_kernels(
  job TEXT NOT NULL REFERENCES jobs, task TEXT NOT NULL REFERENCES tasks, nodes TEXT NOT NULL,
  count INTEGER NOT NULL, schedule TEXT NOT NULL, source TEXT NOT NULL, cost REAL,
  PRIMARY KEY(job, task));

CREATE VIEW trial_log AS
  SELECT r.id, r.job, r.task, t.kind, j.target, j.device, r.agent, j.threads, r.schedule, r.status, r.detail,
         r.cost, r.baseline_cost, j.unit, j.hone_version, r.measured_at
  FROM trials r JOIN jobs j ON j.id = r.job JOIN tasks t ON t.key = r.task;

CREATE VIEW best_schedules AS
  SELECT w.task, t.kind, w.target, w.device, w.threads, w.schedule, w.cost, j.unit
  FROM winners w JOIN jobs j ON j.id = w.job JOIN tasks t ON t.key = w.task
  WHERE w.codegen_version = (
    SELECT max(codegen_version) FROM winners
    WHERE task = w.task AND device = w.device AND target = w.target AND threads = w.threads);

CREATE VIEW job_log AS
  SELECT id, model, model_hash, options, device, threads, state, error, default_cost, tuned_cost, unit,
         hone_version, started_at
  FROM jobs;

CREATE VIEW job_kernels AS
  SELECT p.job, p.task, p.nodes, t.shape, t.layout, p.count, p.schedule, p.source, p.cost
  FROM plan_kernels p JOIN tasks t ON t.key = p.task;
)sql";

constexpr const char* kVersion2 = R"sql(
ALTER TABLE devices ADD COLUMN features TEXT NOT NULL DEFAULT '';
ALTER TABLE devices ADD COLUMN caches TEXT NOT NULL DEFAULT '';
ALTER TABLE devices ADD COLUMN accelerator TEXT NOT NULL DEFAULT '';

ALTER TABLE jobs ADD COLUMN user TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN priority INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN request TEXT;
ALTER TABLE jobs ADD COLUMN spent_seconds REAL NOT NULL DEFAULT 0;
CREATE INDEX unfinished_jobs ON jobs(state) WHERE state IN ('queued', 'running');

CREATE TABLE spaces(
  task TEXT NOT NULL REFERENCES tasks, target TEXT NOT NULL, threads INTEGER NOT NULL,
  codegen_version INTEGER NOT NULL, knobs TEXT NOT NULL,
  PRIMARY KEY(task, target, threads, codegen_version, knobs)) WITHOUT ROWID;
)sql";

constexpr const char* kVersion3 = "ALTER TABLE devices ADD COLUMN unit TEXT NOT NULL DEFAULT 'ns';";

// These indexes and counts make a query's time depend on the size of its result, not on the number of trials.
constexpr const char* kVersion4 = R"sql(
ALTER TABLE tasks ADD COLUMN bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE plan_kernels ADD COLUMN default_cost REAL;
ALTER TABLE plan_kernels ADD COLUMN least_cost REAL;
ALTER TABLE plan_kernels ADD COLUMN loops TEXT;

CREATE TABLE milestones(
  job TEXT NOT NULL REFERENCES jobs, seconds REAL NOT NULL, cost REAL NOT NULL,
  PRIMARY KEY(job, seconds)) WITHOUT ROWID;

CREATE TABLE trial_counts(
  job TEXT NOT NULL, status TEXT NOT NULL, count INTEGER NOT NULL, PRIMARY KEY(job, status)) WITHOUT ROWID;
INSERT INTO trial_counts SELECT job, status, count(*) FROM trials GROUP BY job, status;
CREATE TRIGGER count_trial AFTER INSERT ON trials BEGIN
  INSERT INTO trial_counts VALUES(new.job, new.status, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER discount_trial AFTER DELETE ON trials BEGIN
  UPDATE trial_counts SET count = count - 1 WHERE job = old.job AND status = old.status;
END;

DROP INDEX trials_by_task;
CREATE INDEX trials_by_task ON trials(task, job);
CREATE INDEX trials_by_time ON trials(measured_at);
CREATE INDEX failed_trials ON trials(job) WHERE status <> 'ok';
CREATE INDEX tasks_by_size ON tasks(kind, flop);
CREATE INDEX jobs_by_model ON jobs(model_hash);
CREATE INDEX jobs_by_setting ON jobs(device, target, threads, codegen_version);
CREATE INDEX jobs_by_time ON jobs(started_at);
CREATE INDEX winners_by_device ON winners(device, threads, task);
)sql";

constexpr const char* kVersion5 = R"sql(
ALTER TABLE jobs ADD COLUMN forgotten_at TEXT;
CREATE INDEX failures_by_task ON trials(task, schedule) WHERE status <> 'ok';

CREATE TABLE plan_covers(
  job TEXT NOT NULL REFERENCES jobs, region TEXT NOT NULL, shape TEXT NOT NULL, count INTEGER NOT NULL,
  cover TEXT NOT NULL, is_chosen INTEGER NOT NULL, is_default INTEGER NOT NULL, cost REAL, cost_in_model REAL,
  PRIMARY KEY(job, region, cover));
CREATE UNIQUE INDEX chosen_covers ON plan_covers(job, region) WHERE is_chosen;

CREATE VIEW job_regions AS
  SELECT job, region, shape, count, cover, is_chosen, is_default, cost, cost_in_model FROM plan_covers;

ALTER TABLE jobs ADD COLUMN output_error REAL;
DROP VIEW job_log;
CREATE VIEW job_log AS
  SELECT id, model, model_hash, options, device, threads, state, error, default_cost, tuned_cost, unit,
         hone_version, started_at, output_error
  FROM jobs;

CREATE TABLE plan_layers(
  job TEXT NOT NULL REFERENCES jobs, position INTEGER NOT NULL, layer TEXT NOT NULL, shape TEXT NOT NULL,
  precision TEXT NOT NULL, error REAL NOT NULL, cost REAL NOT NULL, float_cost REAL NOT NULL, scales TEXT NOT NULL,
  PRIMARY KEY(job, position));

CREATE VIEW job_layers AS
  SELECT job, position, layer, shape, precision, error, cost, float_cost FROM plan_layers;

CREATE TABLE trade_offs(
  job TEXT NOT NULL REFERENCES jobs, position INTEGER NOT NULL, cost REAL NOT NULL, error REAL NOT NULL,
  is_measured INTEGER NOT NULL, PRIMARY KEY(job, position)) WITHOUT ROWID;
)sql";

constexpr const char* kVersion6 = R"sql(
ALTER TABLE jobs ADD COLUMN label TEXT;
ALTER TABLE jobs ADD COLUMN size TEXT;
ALTER TABLE jobs ADD COLUMN max_regression REAL;
DROP VIEW job_log;
CREATE VIEW job_log AS
  SELECT id, model, model_hash, options, device, threads, state, error, default_cost, tuned_cost, unit,
         hone_version, started_at, output_error, nullif(user, '') AS user, label, ended_at AS finished_at, size
  FROM jobs;
)sql";

constexpr std::array kMigrations{kVersion1, kVersion2, kVersion3, kVersion4, kVersion5, kVersion6};

}  // namespace

std::span<const char* const> migrations() { return kMigrations; }

int64_t version_of(Connection& connection, int64_t newest) {
  const Row header = connection.run(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
      "FROM pragma_application_id, pragma_user_version")[0];
  if (header == Row(3, int64_t{0})) return 0;
  const int64_t version = whole(header[1]);
  if (whole(header[0]) != kApplicationId || version < 1) {
    throw bad_input(connection.file().string() + " is an SQLite database, but not a hone log");
  }
  if (version > newest) {
    throw bad_input("the log " + connection.file().string() + " is from a newer hone (its format is " +
                    std::to_string(version) + ", and this hone reads up to " + std::to_string(newest) + ")");
  }
  return version;
}

void migrate(Connection& connection, std::span<const char* const> scripts) {
  const int64_t newest = std::ssize(scripts);
  if (version_of(connection, newest) == newest) return;
  connection.transaction([&] {
    for (const char* script : scripts.subspan(version_of(connection, newest))) connection.run_script(script);
    connection.run_script("PRAGMA application_id = " + std::to_string(kApplicationId) +
                          "; PRAGMA user_version = " + std::to_string(newest));
  });
}

}  // namespace hone::db
