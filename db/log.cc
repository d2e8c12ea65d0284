// Opening the log, and its devices and tasks.
#include "db/log.h"

#include <nlohmann/json.hpp>

#include "db/connection.h"
#include "db/location.h"
#include "db/presence.h"
#include "db/schema.h"
#include "support/target.h"

namespace hone::db {
namespace {

std::vector<Device> devices_where(Connection& connection, const std::string& rest, const Row& parameters) {
  std::vector<Device> found;
  for (const Row& r : connection.run(
           "SELECT key, description, target, cores, features, caches, accelerator, unit FROM devices " + rest,
           parameters)) {
    found.push_back(
        {text(r[0]), text(r[1]), text(r[2]), whole(r[3]), text(r[4]), text(r[5]), text(r[6]), text(r[7])});
  }
  return found;
}

std::string hardware_of(const Device& device) {
  return device.description + (device.accelerator.empty() ? "" : " with " + device.accelerator) + " (" +
         device.target + (device.unit == "ns" ? "" : ", in " + device.unit) + ")";
}

}  // namespace

Log::Log(std::unique_ptr<Connection> connection, const std::filesystem::path& file)
    : connection_(std::move(connection)), presence_(std::make_unique<Presence>(file)) {}
Log::Log(Log&&) noexcept = default;
Log& Log::operator=(Log&&) noexcept = default;
Log::~Log() = default;

Log Log::open(const std::filesystem::path& file) {
  auto connection = std::make_unique<Connection>(file, true);
  // Incremental vacuum lets `prune` shrink a file that is in use. The pragma takes effect only on a new file,
  // or at the next VACUUM.
  if (version_of(*connection, std::ssize(migrations())) == 0) connection->run_script(kShrinkInPlace);
  migrate(*connection, migrations());
  connection->choose_journal();
  connection->run_script("PRAGMA foreign_keys = ON");
  return {std::move(connection), file};
}

Log Log::open_read_only(const std::filesystem::path& file) {
  auto connection = std::make_unique<Connection>(file, false);
  if (version_of(*connection, std::ssize(migrations())) < std::ssize(migrations())) {
    connection = connection->copy_to({});
    migrate(*connection, migrations());
  }
  connection->run_script("PRAGMA query_only = ON");
  return {std::move(connection), file};
}

Log Log::in_memory() { return open({}); }

void Log::back_up(const std::filesystem::path& log, const std::filesystem::path& copy) {
  Connection source(log, false);
  if (version_of(source, std::ssize(migrations())) == 0) throw bad_input(log.string() + " is not a hone log");
  create_private(copy);
  // Without a write-ahead log, the backup is a single file that can be read in place.
  source.copy_to(copy)->run_script("PRAGMA journal_mode = DELETE");
}

const std::filesystem::path& Log::file() const { return connection_->file(); }

void Log::check_hardware(const Device& device, bool is_from_export) const {
  std::optional<Device> known = find_device(device.key);
  if (known && (is_redetection(known->target, device.target) ||
                (is_from_export && is_redetection(device.target, known->target))))
    known->target = device.target;
  if (known && hardware_of(*known) != hardware_of(device)) {
    throw bad_input("the key " + device.key + " belongs to " + hardware_of(*known) + ", and this is " +
                    hardware_of(device) + "; each kind of device needs a --key of its own");
  }
}

void Log::record_device(const Device& device) {
  connection_->unsynced_transaction([&] {
    check_hardware(device);
    connection_->run(
        "INSERT INTO devices VALUES(?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) "
        "ON CONFLICT DO UPDATE SET target = ?3, cores = max(cores, ?4), features = ?5, caches = ?6",
        {device.key, device.description, device.target, device.cores, device.features, device.caches,
         device.accelerator, device.unit});
  });
}

std::optional<Device> Log::find_device(const std::string& key) const {
  const std::vector<Device> found = devices_where(*connection_, "WHERE key = ?", {key});
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

std::vector<Device> Log::devices() const { return devices_where(*connection_, "ORDER BY key", {}); }

void Log::record_tasks(std::span<const Task> tasks, const Setting& setting) {
  connection_->unsynced_transaction([&] {
    for (const Task& task : tasks) {
      connection_->run(
          "INSERT INTO tasks VALUES(?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET (shape, layout, bytes) = "
          "(excluded.shape, excluded.layout, excluded.bytes)",
          {task.key, task.kind, task.shape, task.layout, task.flop, task.traits, task.bytes});
      if (task.space.empty()) continue;
      // Parsing and dumping sorts the knobs, so the text equals what an import stores for the same space.
      connection_->run("INSERT OR IGNORE INTO spaces VALUES(?, ?, ?, ?, ?)",
                       {task.key, setting.target, setting.threads, setting.codegen_version,
                        nlohmann::json::parse(task.space).dump()});
    }
  });
}

}  // namespace hone::db
