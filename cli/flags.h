// The flags that several commands share.
#pragma once

#include <optional>

#include "cli/server_flags.h"
#include "compiler/import/model_options.h"
#include "compiler/plan/recipe.h"
#include "db/log.h"
#include "rpc_server/planning/settings.h"

namespace hone::cli {

// Where the log is: in a file, or behind a server.
struct LogFlags {
  std::string db;
  ServerFlags server;

  void add_to(Command& command);

  // Whether --server was given. Giving --db as well is bad input.
  bool is_remote() const;
  std::filesystem::path file() const { return db.empty() ? "hone.db" : db; }
  // Without --db, a missing hone.db counts as an empty log.
  db::Log open_for_reading() const;
  db::Query open_for_queries() const;
  // Expands a prefix of a job's id to the whole id.
  std::string job_id(const std::string& start) const;
  std::vector<std::string> job_ids(std::vector<std::string> starts) const;
};

struct ModelFlags {
  std::string path;
  ModelOptions options;
  std::vector<std::string> devices;
  std::vector<std::string> targets;
  std::optional<int64_t> threads;
  std::function<bool()> names_precision;  // Whether --precision was given, even with its default value.

  // `place` is the positional argument.
  void add_to(Command& command, const Argument& place = {"MODEL", "FILE", "An ONNX or TFLite file", true});

  // The --target of a command that takes at most one, with "host" resolved. Empty if none was given.
  std::string target() const;
  // The device, target and threads, for a command that takes at most one device and one target.
  Wishes wishes() const;
  // For `hone build`: one Wishes for each processor that the library is to support.
  std::vector<Wishes> variants() const;
};

// If no model option was given, sets `model`'s options to the job's. Returns the name of the job's library.
std::string take_flags_of_job(ModelFlags& model, const LogFlags& log, const std::string& job);

inline constexpr const char* kCalibrationHelp =
    "Real inputs: an array for each with the samples on a new first axis, or arrays NAME.0, NAME.1...";

// The precisions of the log's newest plan, if the flags have an error budget.
Recipe recipe_for(const ModelFlags& model, const LogFlags& log, const db::Setting& setting);

// The device, target and threads for a command that compiles in this process.
db::Setting setting_for(const ModelFlags& model, const LogFlags& log);

}  // namespace hone::cli
