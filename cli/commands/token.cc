#include "cli/commands/commands.h"
#include "cli/output.h"
#include "db/tokens.h"
#include "support/error.h"

namespace hone::cli {
namespace {

struct Flags {
  std::string db = "hone.db";
  std::string name;
  std::string role;
  bool json = false;
};

void create(const Flags& flags) {
  const db::Role role = db::role_named(flags.role);
  const std::string secret = db::Tokens(flags.db).create(flags.name, role);
  if (flags.json) return print_json(Record{{"name", flags.name}, {"role", flags.role}, {"token", secret}});
  print_line(secret);
}

db::Tokens existing_tokens(const Flags& flags) {
  if (!std::filesystem::exists(db::Tokens::file_of(flags.db)))
    throw bad_input("the log " + flags.db + " has no tokens; --db names the server's");
  return db::Tokens(flags.db);
}

void revoke(const Flags& flags) {
  existing_tokens(flags).revoke(flags.name);
  if (flags.json) return print_json(Record{{"name", flags.name}, {"state", "revoked"}});
  print_line("the token of " + flags.name + " is revoked");
}

void list(const Flags& flags) {
  Table table{{"name", "role", "created_at", "revoked_at"}, {}};
  for (const db::Token& token : existing_tokens(flags).list())
    table.rows.push_back(
        {token.name, std::string(name_of(token.role)), token.created_at, or_null(token.revoked_at)});
  print_table(table, flags.json);
}

}  // namespace

void add_token(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command token = program.add_command("token", "Create, list and revoke a server's tokens, on its machine",
                                      "hone token create ci --role user --db farm.db");
  const auto add = [&](const std::string& name, const char* summary, const char* arguments,
                       void (*action)(const Flags&)) {
    Command command = token.add_command(name, summary, "hone token " + name + arguments + " --db farm.db");
    if (action != list) command.add({"NAME", "WORD", "Whose it is", true}, flags->name);
    if (action == create)
      command.add({"--role", "ROLE", "agent, builder, read-only, user or admin", true}, flags->role);
    command.add({"--db", "FILE", "The server's log (default: hone.db)"}, flags->db);
    command.add_json_flag(flags->json);
    command.on_run([flags, action] { action(*flags); });
  };
  add("create", "Print a new token, which is shown only this once", " ci --role user", create);
  add("list", "List the tokens' names and roles", "", list);
  add("revoke", "End a token at once, in open connections too", " ci", revoke);
}

}  // namespace hone::cli
