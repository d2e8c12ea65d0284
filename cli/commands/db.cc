#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/output.h"

namespace hone::cli {
namespace {

struct Flags {
  LogFlags log;
  std::string sql;
  bool json = false;
};

void print_query(const Flags& flags, const std::string& sql) {
  const db::Table answer = flags.log.query(sql);
  Table table{answer.columns, {}};
  for (const std::vector<db::Cell>& cells : answer.rows) {
    std::vector<Cell>& row = table.rows.emplace_back();
    for (const db::Cell& cell : cells) std::visit([&](const auto& value) { row.emplace_back(value); }, cell);
  }
  print_table(table, flags.json);
}

}  // namespace

void add_db(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command db = program.add_command("db", "Read the log", "hone db best");
  const auto add = [&](const std::string& name, const char* summary, const char* arguments) {
    Command command = db.add_command(name, summary, "hone db " + name + arguments);
    flags->log.add_to(command);
    command.add_json_flag(flags->json);
    return command;
  };
  add("best", "List each task's best schedule", "").on_run([flags] {
    print_query(*flags, "SELECT * FROM best_schedules ORDER BY device, threads, task");
  });
  add("trials", "List the trials, oldest first", "").on_run([flags] {
    print_query(*flags, "SELECT * FROM trial_log ORDER BY measured_at");
  });
  Command sql =
      add("sql", "Run a query that only reads", " 'SELECT status, count(*) FROM trial_log GROUP BY status'");
  sql.add({"QUERY", "SQL", "One statement", true}, flags->sql);
  sql.on_run([flags] { print_query(*flags, flags->sql); });
}

}  // namespace hone::cli
