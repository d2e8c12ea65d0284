#include "db/connection.h"

#include <sqlite3.h>

#include <cerrno>
#include <chrono>
#include <thread>

#include "db/location.h"
#include "db/memory_budget.h"
#include "support/files.h"
#include "support/subprocess.h"
#include "support/text.h"

namespace hone::db {
namespace {

constexpr int kBusyMilliseconds = 60'000;
constexpr size_t kMostPrepared = 64;

// The deadline is checked often, because one step of SQLite's virtual machine may process megabytes.
constexpr int kStepsBetweenLooksAtClock = 100;

// The memory budget of a query that has a byte limit. Sorts and temporary tables spill to disk well below it.
constexpr int64_t kQueryMemoryBytes = int64_t{256} << 20;

// A rollback journal commits by being deleted, and only EXTRA (not FULL) syncs the folder after that.
constexpr const char* kSyncEveryCommit = "PRAGMA synchronous = EXTRA";

using Time = std::chrono::steady_clock::time_point;

void bind(sqlite3_stmt* statement, int position, const Cell& cell) {
  if (const auto* integer = std::get_if<int64_t>(&cell)) sqlite3_bind_int64(statement, position, *integer);
  if (const auto* real = std::get_if<double>(&cell)) sqlite3_bind_double(statement, position, *real);
  if (const auto* words = std::get_if<std::string>(&cell)) {
    sqlite3_bind_text64(statement, position, words->data(), words->size(), nullptr, SQLITE_UTF8);
  }
}

Cell cell_at(sqlite3_stmt* statement, int column) {
  const int type = sqlite3_column_type(statement, column);
  if (type == SQLITE_NULL) return {};
  if (type == SQLITE_INTEGER) return int64_t{sqlite3_column_int64(statement, column)};
  if (type == SQLITE_FLOAT) return sqlite3_column_double(statement, column);
  const auto* start = static_cast<const char*>(sqlite3_column_blob(statement, column));
  const std::string_view bytes(start, sqlite3_column_bytes(statement, column));
  return type == SQLITE_TEXT ? std::string(bytes) : to_hex(bytes);
}

int allow_reads(void* /*context*/, int action, const char* first, const char* second,
                const char* /*database*/, const char* /*trigger*/) {
  // In Debian's build of SQLite, fts3_tokenizer returns and accepts raw pointers.
  if (action == SQLITE_FUNCTION && sqlite3_stricmp(second, "fts3_tokenizer") == 0) return SQLITE_DENY;
  if (action == SQLITE_PRAGMA) {
    for (const char* harmless :
         {"integrity_check", "quick_check", "table_info", "table_list", "foreign_key_check"}) {
      if (sqlite3_stricmp(first, harmless) == 0) return SQLITE_OK;
    }
  }
  const bool reads = action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_FUNCTION ||
                     action == SQLITE_RECURSIVE;
  // Opening a table-valued function such as json_each asks to update sqlite_master, but writes nothing.
  const bool declares = action == SQLITE_UPDATE && std::string_view(first) == "sqlite_master";
  return reads || declares ? SQLITE_OK : SQLITE_DENY;
}

// Retries every millisecond. SQLite's own busy handler backs off to 100 ms, and would miss the short gaps
// that work_in_slices leaves between its transactions.
int wait_while_busy(void* /*context*/, int tries) {
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return tries < kBusyMilliseconds ? 1 : 0;
}

int is_late(void* deadline) {
  return std::chrono::steady_clock::now() > *static_cast<Time*>(deadline) ? 1 : 0;
}

std::string uri_of(const std::filesystem::path& file) {
  std::string uri = "file://";
  for (const char letter : std::filesystem::absolute(file).string())
    uri += letter == '/' ? "/" : "%" + to_hex({&letter, 1});
  return uri;
}

}  // namespace

std::string text(const Cell& cell) {
  return std::holds_alternative<std::string>(cell) ? std::get<std::string>(cell) : "";
}

std::string literal(const std::string& words) { return "'" + replace_all(words, "'", "''") + "'"; }

int64_t whole(const Cell& cell) {
  return std::holds_alternative<int64_t>(cell) ? std::get<int64_t>(cell) : 0;
}

std::optional<double> number(const Cell& cell) {
  if (const auto* integer = std::get_if<int64_t>(&cell)) return static_cast<double>(*integer);
  return std::holds_alternative<double>(cell) ? std::optional(std::get<double>(cell)) : std::nullopt;
}

Connection::Connection(std::filesystem::path file, bool create)
    : file_(std::move(file)), handle_(nullptr, sqlite3_close) {
  count_sqlite_memory();
  const bool only_reads = !create && std::filesystem::is_regular_file(file_) && !is_writable(file_);
  const auto has = [&](const char* suffix) {
    return std::filesystem::exists(std::filesystem::canonical(file_).string() + suffix);
  };
  // Readers of a write-ahead log lock its -shm file. If there is none, no writer has the log open, and a
  // read-only process cannot create one. So it reads without locks, and require_unchanged() detects a write.
  std::string options;
  if (only_reads && !has("-shm") && !has("-journal")) {
    unlocked_version_ = std::filesystem::last_write_time(file_);
    options = has("-wal") ? "?vfs=unix-none" : "?immutable=1";
  }
  const int access =
      only_reads ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | (create ? SQLITE_OPEN_CREATE : 0);
  sqlite3* handle = nullptr;
  const int status = sqlite3_open_v2((file_.empty() ? ":memory:" : uri_of(file_) + options).c_str(), &handle,
                                     access | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  if (status != SQLITE_OK)
    throw bad_input("cannot open the log " + file_.string() + ": " +
                    system_message(sqlite3_system_errno(handle)));
  sqlite3_busy_handler(handle, wait_while_busy, nullptr);
  // In exclusive mode SQLite keeps a -wal file's index in memory, and needs no -shm file.
  if (unlocked_version_) run_script("PRAGMA locking_mode = EXCLUSIVE");
  if (create) run_script(kSyncEveryCommit);
}

// A write-ahead log needs shared memory between all its users, so it is unsafe on a network file system. A
// rollback journal needs only file locks.
void Connection::choose_journal() {
  const std::string mode = is_on_network(file_) ? "DELETE" : "WAL";
  // SQLite does not wait for the lock that changing the journal's mode needs.
  for (int tries_left = 100;; --tries_left) {
    try {
      has_write_ahead_log_ = text(run("PRAGMA journal_mode = " + mode)[0][0]) == "wal";
      return;
    } catch (const Error&) {
      if (tries_left == 0) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }
}

void Connection::require_unchanged() const {
  if (unlocked_version_ && std::filesystem::last_write_time(file_) != unlocked_version_)
    throw failure("the log " + file_.string() + " changed while it was read; try again");
}

Error Connection::last_error() const {
  const int code = sqlite3_errcode(handle_.get());
  const std::string cause = sqlite3_errmsg(handle_.get());
  require_unchanged();
  if (code == SQLITE_NOTADB) return bad_input(file_.string() + " is not a hone log");
  if (code == SQLITE_CORRUPT) return bad_input("the log " + file_.string() + " is damaged: " + cause);
  if (code == SQLITE_READONLY)
    return bad_input("cannot write the log " + file_.string() + ": it or its folder is read-only");
  if (code == SQLITE_CONSTRAINT) return bad_input(cause);
  const int system = sqlite3_system_errno(handle_.get());
  if (code == SQLITE_FULL || (code == SQLITE_IOERR && system == ENOSPC))
    return failure("cannot write the log " + file_.string() + ": " + system_message(ENOSPC));
  return failure("the log " + file_.string() + ": " + cause +
                 (code == SQLITE_IOERR && system != 0 ? " (" + system_message(system) + ")" : ""));
}

std::vector<std::string> Connection::step_through(const std::string& sql, const Row& parameters,
                                                  bool untrusted, const std::function<void(Row)>& take) {
  const auto fault = [&] {
    const int code = sqlite3_errcode(handle_.get());
    if (code == SQLITE_INTERRUPT) return bad_input("the query takes too long");
    if (code == SQLITE_NOMEM && untrusted) return bad_input("the query takes too much memory");
    if (code == SQLITE_AUTH) return bad_input("a query may only read the log");
    return untrusted && (code == SQLITE_ERROR || code == SQLITE_MISMATCH || code == SQLITE_TOOBIG)
               ? bad_input(std::string("the query is wrong: ") + sqlite3_errmsg(handle_.get()))
               : last_error();
  };
  const char* rest = sql.c_str();
  const auto prepare = [&] {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(handle_.get(), rest, -1, &prepared, &rest) != SQLITE_OK) throw fault();
    return Statement(prepared, sqlite3_finalize);
  };
  auto known = untrusted ? decltype(prepared_)::node_type() : prepared_.extract(sql);
  Statement statement = known ? std::move(known.mapped()) : prepare();
  if (!statement || (!known && prepare())) throw bad_input("a query is exactly one statement");
  if (untrusted && sqlite3_stmt_readonly(statement.get()) == 0)
    throw bad_input("a query may only read the log");
  for (int i = 0; i < std::ssize(parameters); ++i) bind(statement.get(), i + 1, parameters[i]);

  std::vector<std::string> columns(sqlite3_column_count(statement.get()));
  for (int column = 0; column < std::ssize(columns); ++column)
    columns[column] = sqlite3_column_name(statement.get(), column);
  for (int status = sqlite3_step(statement.get()); status != SQLITE_DONE;
       status = sqlite3_step(statement.get())) {
    if (status != SQLITE_ROW) throw fault();
    Row row(columns.size());
    for (int column = 0; column < std::ssize(row); ++column) row[column] = cell_at(statement.get(), column);
    take(std::move(row));
  }
  require_unchanged();
  if (!parameters.empty()) {
    sqlite3_reset(statement.get());
    sqlite3_clear_bindings(statement.get());
    if (prepared_.size() == kMostPrepared) prepared_.clear();
    prepared_.emplace(sql, std::move(statement));
  }
  return columns;
}

std::vector<Row> Connection::run(const std::string& sql, const Row& parameters) {
  std::vector<Row> rows;
  for_each_row(sql, parameters, [&](Row row) { rows.push_back(std::move(row)); });
  return rows;
}

void Connection::for_each_row(const std::string& sql, const Row& parameters,
                              const std::function<void(Row)>& take) {
  const std::scoped_lock lock(mutex_);
  step_through(sql, parameters, false, take);
}

void Connection::run_script(const std::string& sql) {
  const std::scoped_lock lock(mutex_);
  if (sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) throw last_error();
}

void Connection::transaction(const std::function<void()>& action) { enclose("BEGIN IMMEDIATE", action); }

void Connection::unsynced_transaction(const std::function<void()>& action) {
  const std::scoped_lock lock(mutex_);
  // With a rollback journal, a skipped sync could damage the file.
  if (!has_write_ahead_log_) return transaction(action);
  run_script("PRAGMA synchronous = NORMAL");
  const std::unique_ptr<sqlite3, void (*)(sqlite3*)> restore(handle_.get(), [](sqlite3* handle) {
    sqlite3_exec(handle, kSyncEveryCommit, nullptr, nullptr, nullptr);
  });
  transaction(action);
}

void Connection::snapshot(const std::function<void()>& action) { enclose("BEGIN", action); }

std::unique_ptr<Connection> Connection::copy_to(const std::filesystem::path& file) {
  const std::scoped_lock lock(mutex_);
  auto copy = std::make_unique<Connection>(file, true);
  copy->run_script("PRAGMA synchronous = OFF");
  sqlite3_backup* backup = sqlite3_backup_init(copy->handle_.get(), "main", handle_.get(), "main");
  const int status = sqlite3_backup_step(backup, -1);
  if (sqlite3_backup_finish(backup) != SQLITE_OK) throw copy->last_error().within(file_.string());
  if (status != SQLITE_DONE) throw failure("the log " + file_.string() + ": " + sqlite3_errstr(status));
  require_unchanged();
  return copy;
}

void Connection::enclose(const char* begin, const std::function<void()>& action) {
  const std::scoped_lock lock(mutex_);
  run_script(begin);
  try {
    action();
    run_script("COMMIT");
  } catch (...) {
    sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

Table Connection::run_untrusted(const std::string& sql, const QueryLimits& limits) {
  const std::scoped_lock lock(mutex_);
  Time deadline = limits.seconds ? after(*limits.seconds) : kNoDeadline;
  std::optional<MemoryBudget> budget;
  if (limits.bytes) {
    sqlite3_limit(handle_.get(), SQLITE_LIMIT_LENGTH, static_cast<int>(*limits.bytes));
    budget.emplace(kQueryMemoryBytes);
  }
  sqlite3_set_authorizer(handle_.get(), allow_reads, nullptr);
  if (limits.seconds) sqlite3_progress_handler(handle_.get(), kStepsBetweenLooksAtClock, is_late, &deadline);
  const std::unique_ptr<sqlite3, void (*)(sqlite3*)> restore(handle_.get(), [](sqlite3* handle) {
    sqlite3_set_authorizer(handle, nullptr, nullptr);
    sqlite3_progress_handler(handle, 0, nullptr, nullptr);
  });
  const auto too_much = [](const std::string& limit) {
    return bad_input("the query gives more than " + limit + "; narrow it, or give it a limit");
  };
  Table table;
  size_t bytes = 0;
  table.columns = step_through(sql, {}, true, [&](Row row) {
    if (std::ssize(table.rows) == limits.rows) throw too_much(std::to_string(*limits.rows) + " rows");
    if (limits.bytes) {
      for (const Cell& cell : row) bytes += sizeof(double) + text(cell).size();
      if (std::cmp_greater(bytes, *limits.bytes)) throw too_much(format_bytes(*limits.bytes));
    }
    table.rows.push_back(std::move(row));
  });
  return table;
}

}  // namespace hone::db
