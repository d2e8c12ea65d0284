#include "cli/flags.h"

#include <algorithm>

#include "cli/output.h"
#include "compiler/import/import_model.h"
#include "db/summaries.h"
#include "rpc_server/client/client.h"
#include "rpc_server/device_messages.h"
#include "rpc_server/planning/plans.h"
#include "support/error.h"

namespace hone::cli {

void LogFlags::add_to(Command& command) {
  command.add({"--db", "FILE", "The log (default: hone.db)"}, db);
  server.add_to(command, "Use a running `hone serve`, and its log");
}

bool LogFlags::is_remote() const {
  if (!db.empty() && !server.address.empty())
    throw bad_input("give --db or --server, not both: a server has its own log");
  if (server.address.empty() && !(server.authority_file.empty() && server.token_file.empty()))
    throw bad_input("--ca and --token-file go with --server");
  return !server.address.empty();
}

db::Log LogFlags::open_for_reading() const {
  return db.empty() && !std::filesystem::exists(file()) ? db::Log::in_memory()
                                                        : db::Log::open_read_only(file());
}

db::Query LogFlags::open_for_queries() const {
  if (is_remote())
    return [client = std::make_shared<Client>(server.endpoint())](const std::string& sql) {
      return client->query(sql);
    };
  return [log = std::make_shared<db::Log>(open_for_reading())](const std::string& sql) {
    return log->query(sql);
  };
}

std::string LogFlags::job_id(const std::string& start) const {
  return db::complete_job_id(open_for_queries(), start);
}

std::vector<std::string> LogFlags::job_ids(std::vector<std::string> starts) const {
  for (std::string& start : starts) start = job_id(start);
  return starts;
}

void ModelFlags::add_to(Command& command, const Argument& place) {
  names_precision = [command] { return command.was_given("--precision"); };
  command.add(place, path);
  command.add(
      {"--dim", "NAME=V", "Fix a dimension, or keep it dynamic: NAME=MIN..MAX[/STEP][@TUNED,AT]; may repeat"},
      options.dims);
  command.add({"--shape", "INPUT=1x3x224x224", "An input's whole shape; may repeat"}, options.shapes);
  command.add(
      {"--constant", "INPUT=VALUE", "Make an input a constant: numbers with commas, or FILE.npy; may repeat"},
      options.constants, inline_constant);
  command.add(
      {"--state", "INPUT=OUTPUT", "Keep this output in the session, as the next run's input; may repeat"},
      options.states);
  command.add({"--max-extent", "N", "The bound on extents that depend on data and have none of their own"},
              options.max_extent, 1);
  command.add({"--context", "N", "Keep a decoder's KV cache in the session, for up to N positions"},
              options.context, 2);
  command.add_flag("--last-position", "With --context, give only the last position of each output",
                   options.last_position);
  command.add({"--cache-precision", "fp16",
               "With --context, round the cache to half the memory (default: the model's own type)"},
              options.cache_precision);
  command.add({"--signature", "KEY", "Which of a TFLite file's (default: its only one, or serving_default)"},
              options.signature);
  command.add({"--device", "KEY", "The kind of device, which supplies the target and the threads"}, devices);
  command.add({"--target", "T",
               "host, x86-64-v3, aarch64-android+dotprod, hexagon-v68, cuda-sm80... (default: the device's)"},
              targets);
  command.add({"--threads", "N", "Threads to tune for (default: the device's usable cores)"}, threads, 1,
              kMaxThreads);
  command.add({"--precision", "P",
               "For float operators: fp32 (the default), bf16, fp16 on Arm64 or a GPU, or tf32 on a GPU"},
              options.precision);
  command.add(
      {"--max-error", "2%", "The outputs' error within which `hone tune` picks each layer's precision"},
      options.max_error);
  command.add_flag("--no-winograd",
                   "Sum convolutions and matmuls term by term, without Winograd's or Strassen's algorithms",
                   options.no_winograd);
}

std::string ModelFlags::target() const {
  if (targets.size() > 1) throw bad_input("only `hone build` takes several --target");
  return targets.empty() || targets[0].empty() ? "" : parse_target(targets[0]).name;
}

Wishes ModelFlags::wishes() const {
  if (devices.size() > 1) throw bad_input("only `hone tune` and `hone build` take several --device");
  return {devices.empty() ? "" : devices[0], target(), threads.value_or(0)};
}

std::vector<Wishes> ModelFlags::variants() const {
  if (devices.size() <= 1 && targets.size() <= 1) return {wishes()};
  if (devices.size() > 1 && !targets.empty())
    throw bad_input("with several --device, each supplies its own target, so leave out --target");
  std::vector<Wishes> all;
  all.reserve(std::max(devices.size(), targets.size()));
  for (const std::string& name : targets)
    all.push_back({devices.empty() ? "" : devices[0], parse_target(name).name, threads.value_or(0)});
  if (!all.empty()) return all;
  for (const std::string& key : devices) all.push_back({key, "", threads.value_or(0)});
  return all;
}

std::string take_flags_of_job(ModelFlags& model, const LogFlags& log, const std::string& job) {
  const db::JobSummary own = db::summarize_job(log.open_for_queries(), job);
  if (canonical_json(model.options) == canonical_json({}) && !model.names_precision())
    model.options = parse_model_options(own.options);
  return own.name;
}

Recipe recipe_for(const ModelFlags& model, const LogFlags& log, const db::Setting& setting) {
  if (model.options.max_error.empty()) return {};
  const std::vector<db::PlanLayer> layers = planned_layers(
      log.open_for_queries(), {hash_model(model.path), canonical_json(model.options)}, setting, "");
  if (layers.empty())
    print_note("the log has no precisions for this --max-error, so this is the model as it is stored");
  return recipe_of(layers);
}

db::Setting setting_for(const ModelFlags& model, const LogFlags& log) {
  if (!log.is_remote()) return choose_local_setting(model.wishes(), log.open_for_reading().devices());
  std::vector<db::Device> devices;
  for (const v1::DeviceStatus& status : Client(log.server.endpoint()).devices()) {
    const v1::DeviceDescription& device = status.device();
    if (std::ranges::count(devices, device.key(), &db::Device::key) == 0)
      devices.push_back(record_of(device));
  }
  return choose_setting(model.wishes(), devices);
}

}  // namespace hone::cli
