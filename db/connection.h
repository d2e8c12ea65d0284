// Inside this folder: SQLite, with values for parameters and rows, and errors that name the file.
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

// A null gives "", 0 or nothing.
std::string text(const Cell& cell);
int64_t whole(const Cell& cell);
std::optional<double> number(const Cell& cell);

inline Cell nullable(const std::optional<double>& value) { return value ? Cell(*value) : Cell(); }
inline Cell nullable(const std::string& value) { return value.empty() ? Cell() : Cell(value); }

// As SQL, for a statement that takes no parameters because it may go to a server.
std::string literal(const std::string& words);

class Connection {
 public:
  // An empty path is a database in memory. Without `create`, the file and its folder may be read-only.
  Connection(std::filesystem::path file, bool create);

  // One statement.
  std::vector<Row> run(const std::string& sql, const Row& parameters = {});
  // For an answer that need not fit in memory.
  void for_each_row(const std::string& sql, const Row& parameters, const std::function<void(Row)>& take);
  // Any number of them.
  void run_script(const std::string& sql);

  // Holds the file's write lock, and this connection, throughout. Nothing stays if `action` throws.
  // Like a statement outside any transaction, it is on the disk when it returns.
  void transaction(const std::function<void()>& action);
  // The same without waiting for the disk, for what is frequent and can be measured again. A power cut may
  // undo it, until the next commit that waits.
  void unsynced_transaction(const std::function<void()>& action);

  // Chooses the journal that is safe where the file lies.
  void choose_journal();

  // All that `action` reads is of one moment.
  void snapshot(const std::function<void()>& action);

  // All of it at one moment, in a new file whose writes wait for no disk, or with an empty path in memory.
  std::unique_ptr<Connection> copy_to(const std::filesystem::path& file);

  // A user's statement, which may only read.
  Table run_untrusted(const std::string& sql, const QueryLimits& limits);

  const std::filesystem::path& file() const { return file_; }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  Error last_error() const;
  void require_unchanged() const;
  // Gives the columns' names.
  std::vector<std::string> step_through(const std::string& sql, const Row& parameters, bool untrusted,
                                        const std::function<void(Row)>& take);
  void enclose(const char* begin, const std::function<void()>& action);

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::map<std::string, Statement> prepared_;  // Those that take parameters and are not running.
  std::recursive_mutex mutex_;
  bool has_write_ahead_log_ = false;
  std::optional<std::filesystem::file_time_type> unlocked_version_;  // Of a file that is read without locks.
};

}  // namespace hone::db
