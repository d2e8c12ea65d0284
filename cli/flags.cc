#include "cli/flags.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "rpc_server/client.h"
#include "support/error.h"

namespace hone::cli {

void LogFlags::add_to(Command& command) {
  command.add({"--db", "FILE", "The log (default: hone.db)"}, db);
  command.add({"--server", "HOST:PORT", "Use a running `hone serve`, and its log"}, server);
}

bool LogFlags::is_remote() const {
  if (!db.empty() && !server.empty())
    throw bad_input("give --db or --server, not both: a server has its own log");
  return !server.empty();
}

db::Log LogFlags::open_for_reading() const {
  return db.empty() && !std::filesystem::exists(file()) ? db::Log::in_memory()
                                                        : db::Log::open_read_only(file());
}

db::Table LogFlags::query(const std::string& sql) const {
  return is_remote() ? Client(server).query(sql) : open_for_reading().query(sql);
}

void ModelFlags::add_to(Command& command) {
  command.add({"MODEL", "FILE", "An ONNX file", true}, path);
  command.add(
      {"--dim", "NAME=V", "Fix a dimension, or keep it dynamic: NAME=MIN..MAX[/STEP][@TUNED,AT]; may repeat"},
      options.dims);
  command.add({"--shape", "INPUT=1x3x224x224", "An input's whole shape; may repeat"}, options.shapes);
  command.add({"--device", "KEY", "The kind of device, which supplies the target and the threads"}, devices);
  command.add({"--target", "T", "host, x86-64-v3 or x86-64-v4 (default: the device's)"}, target);
  command.add({"--threads", "N", "Threads to tune for (default: the device's usable cores)"}, threads, 1,
              kMaxThreads);
  command.add({"--precision", "P", "For float operators (default: fp32)"}, options.precision);
  command.add_flag("--no-winograd", "Sum convolutions plainly, so that a NaN spreads only to its windows",
                   options.no_winograd);
}

Wishes ModelFlags::wishes() const {
  if (devices.size() > 1) throw bad_input("only `hone tune` takes several --device");
  return {devices.empty() ? "" : devices[0], target.empty() ? "" : parse_target(target).name,
          threads.value_or(0)};
}

db::Setting setting_for(const ModelFlags& model, const LogFlags& log) {
  if (!log.is_remote()) return choose_local_setting(model.wishes(), log.open_for_reading().devices());
  std::vector<db::Device> devices;
  for (const v1::DeviceStatus& status : Client(log.server).devices()) {
    const v1::DeviceDescription& device = status.device();
    if (std::ranges::count(devices, device.key(), &db::Device::key) == 0)
      devices.push_back({device.key(), device.hardware(), device.target(), device.cores()});
  }
  return choose_setting(model.wishes(), devices);
}

double parse_duration(const std::string& text, const std::string& flag) {
  constexpr double kYear = 365 * 24 * 3600;
  const std::map<std::string, double> units{{"ms", 1e-3}, {"s", 1},    {"m", 60},
                                            {"min", 60},  {"h", 3600}, {"d", 86400}};
  const auto wrong = [&] {
    return bad_input(flag + " takes a time above zero and under a year, such as 90s, 5m or 1h30m, not '" +
                     text + "'");
  };
  double seconds = 0;
  for (size_t at = 0; at < text.size();) {
    double count = 0;
    const auto [end, error] =
        std::from_chars(text.data() + at, text.data() + text.size(), count, std::chars_format::fixed);
    const size_t start = end - text.data();
    const size_t stop = std::min(text.find_first_of("0123456789.", start), text.size());
    const std::string unit = at == 0 && start == text.size() ? "s" : text.substr(start, stop - start);
    if (error != std::errc() || count < 0 || !units.contains(unit)) throw wrong();
    seconds += count * units.at(unit);
    at = stop;
  }
  if (seconds > 0 && seconds < kYear) return seconds;
  throw wrong();
}

}  // namespace hone::cli
