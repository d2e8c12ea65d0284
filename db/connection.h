// Inside this folder: a thin wrapper around an SQLite connection, whose errors name the file.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "db/records.h"
#include "support/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace hone::db {

using Row = std::vector<Cell>;

// Read a cell. NULL, or a value of the wrong type, gives "", 0 or nullopt.
std::string text(const Cell& cell);
int64_t whole(const Cell& cell);
std::optional<double> number(const Cell& cell);

inline Cell nullable(const std::optional<double>& value) { return value ? Cell(*value) : Cell(); }
inline Cell nullable(const std::string& value) { return value.empty() ? Cell() : Cell(value); }

// Quotes text as an SQL literal, for a statement that may be sent to a server and so cannot bind parameters.
std::string literal(const std::string& words);

class Connection {
 public:
  // An empty path is a database in memory. Without `create`, the file and its folder may be read-only.
  Connection(std::filesystem::path file, bool create);

  // Runs one statement.
  std::vector<Row> run(const std::string& sql, const Row& parameters = {});
  // Like `run`, but streams the rows, so the result need not fit in memory.
  void for_each_row(const std::string& sql, const Row& parameters, const std::function<void(Row)>& take);
  // Runs any number of statements.
  void run_script(const std::string& sql);

  // Runs `action` while holding the file's write lock and this connection's mutex, and rolls back if it
  // throws. Like a statement outside any transaction, the commit is synced to disk before this returns.
  void transaction(const std::function<void()>& action);
  // Like `transaction`, but skips the sync, for frequent writes that can be measured again. A power cut may
  // undo the commit, until the next synced one.
  void unsynced_transaction(const std::function<void()>& action);

  // Uses a write-ahead log on a local disk, and a rollback journal on a network file system.
  void choose_journal();

  // Runs `action` in a read transaction, so that all its reads see the same state.
  void snapshot(const std::function<void()>& action);

  // Copies a consistent snapshot to a new file, or to memory if the path is empty. The copy is never synced.
  std::unique_ptr<Connection> copy_to(const std::filesystem::path& file);

  // A user's statement, which may only read.
  Table run_untrusted(const std::string& sql, const QueryLimits& limits);

  const std::filesystem::path& file() const { return file_; }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  Error last_error() const;
  void require_unchanged() const;
  // Passes each row of the result to `take`, and returns the column names.
  std::vector<std::string> step_through(const std::string& sql, const Row& parameters, bool untrusted,
                                        const std::function<void(Row)>& take);
  void enclose(const char* begin, const std::function<void()>& action);

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  // Cached statements: those with parameters that are not running.
  std::map<std::string, Statement> prepared_;
  std::recursive_mutex mutex_;
  bool has_write_ahead_log_ = false;
  // The file's modification time when it was opened, if it is read without locks.
  std::optional<std::filesystem::file_time_type> unlocked_version_;
};

}  // namespace hone::db
