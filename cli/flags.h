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

  // Both flags at once are bad input.
  bool is_remote() const;
  std::filesystem::path file() const { return db.empty() ? "hone.db" : db; }
  // A missing default log is an empty one.
  db::Log open_for_reading() const;
  db::Query open_for_queries() const;
  // The whole id of a job that the user named by the start of it.
  std::string job_id(const std::string& start) const;
  std::vector<std::string> job_ids(std::vector<std::string> starts) const;
};

struct ModelFlags {
  std::string path;
  ModelOptions options;
  std::vector<std::string> devices;
  std::vector<std::string> targets;
  std::optional<int64_t> threads;
  std::function<bool()> names_precision;  // Even the default one.

  // `place` is the positional argument.
  void add_to(Command& command, const Argument& place = {"MODEL", "FILE", "An ONNX or TFLite file", true});

  // For a command that takes at most one target. Empty if there is none, and never "host".
  std::string target() const;
  // For one that also takes at most one device.
  Wishes wishes() const;
  // For `hone build`: one for each processor that its library is for.
  std::vector<Wishes> variants() const;
};

// Where no flag changes the model, gives it the options of this job. Says what the job named its library.
std::string take_flags_of_job(ModelFlags& model, const LogFlags& log, const std::string& job);

inline constexpr const char* kCalibrationHelp =
    "Real inputs: an array for each with the samples on a new first axis, or arrays NAME.0, NAME.1...";

// The precisions of the log's newest plan, if the flags have an error budget.
Recipe recipe_for(const ModelFlags& model, const LogFlags& log, const db::Setting& setting);

// What a command that compiles in this process compiles for.
db::Setting setting_for(const ModelFlags& model, const LogFlags& log);

}  // namespace hone::cli
