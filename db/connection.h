// Inside this folder: SQLite, with values for parameters and rows, and errors that name the file.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "db/records.h"
#include "support/error.h"

struct sqlite3;

namespace hone::db {

using Row = std::vector<Cell>;

// A null gives "", 0 or nothing.
std::string text(const Cell& cell);
int64_t whole(const Cell& cell);
std::optional<double> number(const Cell& cell);

inline Cell nullable(const std::optional<double>& value) { return value ? Cell(*value) : Cell(); }
inline Cell nullable(const std::string& value) { return value.empty() ? Cell() : Cell(value); }

class Connection {
 public:
  // An empty path is a database in memory.
  Connection(std::filesystem::path file, bool create);

  // One statement.
  Table run(const std::string& sql, const Row& parameters = {});
  std::vector<Row> rows(const std::string& sql, const Row& parameters = {}) {
    return run(sql, parameters).rows;
  }
  // Any number of them.
  void run_script(const std::string& sql);

  // Holds the file's write lock, and this connection, throughout. Nothing stays if `action` throws.
  void transaction(const std::function<void()>& action);

  // A user's statement, which may only read.
  Table run_untrusted(const std::string& sql, std::optional<int64_t> most_rows,
                      std::optional<double> most_seconds);

  const std::filesystem::path& file() const { return file_; }

 private:
  Error last_error() const;
  Table collect(const std::string& sql, const Row& parameters, std::optional<int64_t> most_rows,
                bool untrusted);

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::recursive_mutex mutex_;
};

}  // namespace hone::db
