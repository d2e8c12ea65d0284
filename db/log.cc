// Opening the log, and its devices and tasks.
#include "db/log.h"

#include <chrono>
#include <thread>

#include "db/connection.h"
#include "db/schema.h"

namespace hone::db {
namespace {

// SQLite does not wait for the lock that changing the journal's mode needs.
void use_write_ahead_log(Connection& connection) {
  for (int tries_left = 100;; --tries_left) {
    try {
      return connection.run_script(
          "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON");
    } catch (const Error&) {
      if (tries_left == 0) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }
}

Device device_of(const Row& row) { return {text(row[0]), text(row[1]), text(row[2]), whole(row[3])}; }

}  // namespace

Log::Log(std::unique_ptr<Connection> connection) : connection_(std::move(connection)) {}
Log::Log(Log&&) noexcept = default;
Log& Log::operator=(Log&&) noexcept = default;
Log::~Log() = default;

Log Log::open(const std::filesystem::path& file) {
  auto connection = std::make_unique<Connection>(file, true);
  migrate(*connection, migrations());
  use_write_ahead_log(*connection);
  return Log(std::move(connection));
}

Log Log::open_read_only(const std::filesystem::path& file) {
  auto connection = std::make_unique<Connection>(file, false);
  if (version_of(*connection, std::ssize(migrations())) == 0) return in_memory();
  migrate(*connection, migrations());
  connection->run_script("PRAGMA query_only = ON");
  return Log(std::move(connection));
}

Log Log::in_memory() { return open({}); }

void Log::record_device(const Device& device) {
  connection_->transaction([&] {
    const std::optional<Device> known = find_device(device.key);
    if (known && (known->description != device.description || known->target != device.target)) {
      throw bad_input("the key " + device.key + " belongs to " + known->description + " (" + known->target +
                      "), and this is " + device.description + " (" + device.target +
                      "); give it another with --key");
    }
    connection_->run(
        "INSERT INTO devices VALUES(?, ?, ?, ?) ON CONFLICT DO UPDATE SET cores = excluded.cores",
        {device.key, device.description, device.target, device.cores});
  });
}

std::optional<Device> Log::find_device(const std::string& key) const {
  const std::vector<Row> rows =
      connection_->rows("SELECT key, description, target, cores FROM devices WHERE key = ?", {key});
  return rows.empty() ? std::nullopt : std::optional(device_of(rows[0]));
}

std::vector<Device> Log::devices() const {
  std::vector<Device> all;
  for (const Row& row :
       connection_->rows("SELECT key, description, target, cores FROM devices ORDER BY key")) {
    all.push_back(device_of(row));
  }
  return all;
}

void Log::record_tasks(std::span<const Task> tasks) {
  connection_->transaction([&] {
    for (const Task& task : tasks) {
      connection_->run("INSERT OR IGNORE INTO tasks VALUES(?, ?, ?, ?, ?, ?)",
                       {task.key, task.kind, task.shape, task.layout, task.flop, task.traits});
    }
  });
}

}  // namespace hone::db
