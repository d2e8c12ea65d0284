#include <fstream>

#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/interruption.h"
#include "cli/output.h"
#include "cli/output_file.h"
#include "cli/quantities.h"
#include "db/location.h"
#include "rpc_server/client/client.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace hone::cli {
namespace {

namespace fs = std::filesystem;

struct Flags {
  LogFlags log;
  db::Selection selection;
  std::string file;
  std::string age;
  bool all = false;
  bool dry_run = false;
  bool json = false;
};

void export_to(const db::Log& log, const db::Selection& selection, const fs::path& file) {
  FileWriter writer(file);
  log.export_lines(selection, [&](std::string_view line) { writer.write(line); });
  writer.close();
}

void write_export(const Flags& flags, const fs::path& file) {
  const db::Selection selection{flags.selection.best, flags.log.job_ids(flags.selection.jobs)};
  if (flags.log.is_remote()) return Client(flags.log.server.endpoint()).export_log(selection, file);
  export_to(db::Log::open_read_only(flags.log.file()), selection, file);
}

// Exports to a temporary file first, so that a failure prints no partial output.
void print_export(const Flags& flags) {
  if (flags.json) throw bad_input("an export is JSON Lines, not one value; --json goes with -o FILE");
  const TemporaryFolder folder;
  remove_on_interruption(folder.path());
  const fs::path lines = folder.path() / "log.jsonl";
  write_export(flags, lines);
  read_file_in_pieces(lines,
                      [](std::string_view piece) { std::fwrite(piece.data(), 1, piece.size(), stdout); });
}

void export_log(const Flags& flags) {
  if (flags.file.empty()) return print_export(flags);
  const OutputFile output(flags.file);
  if (output.has_contents()) {
    std::string start;
    std::getline(std::ifstream(flags.file), start, '}');
    if (start.find("hone_log") == std::string::npos)
      throw bad_input(flags.file + " would be replaced, and is no export; choose another -o");
  }
  output.install([&](const fs::path& file) { write_export(flags, file); });
  if (flags.json) print_json(Record{{"file", flags.file}});
}

// Never overwrites a file, because a live log cannot be told from an earlier backup.
void back_up_log(const Flags& flags) {
  const OutputFile output(flags.file);
  if (output.has_contents())
    throw bad_input(flags.file + " would be replaced; remove it, or choose another -o");
  output.install([&](const fs::path& file) {
    if (!flags.log.is_remote()) return db::Log::back_up(flags.log.file(), file);
    db::create_private(file);
    Client(flags.log.server.endpoint()).back_up_log(file);
  });
  if (flags.json) return print_json(Record{{"file", flags.file}});
  print_line("backup  " + flags.file);
}

// Imports the JSON Lines that `write` puts in a temporary file. Errors name `flags.file`, their source.
void add_to_log(const Flags& flags, const std::function<void(const fs::path&)>& write) {
  const TemporaryFolder folder;
  remove_on_interruption(folder.path());
  const fs::path file = folder.path() / "log.jsonl";
  write(file);

  const auto import_into = [&](db::Log log) {
    std::ifstream lines(file, std::ios::binary);
    return log.import_lines(lines);
  };
  std::optional<Client> client;
  std::optional<db::Log> log;
  if (flags.log.is_remote()) {
    client.emplace(flags.log.server.endpoint());
  } else if (fs::exists(flags.log.file())) {
    log = db::Log::open(flags.log.file());
  }
  db::Counts counts;
  try {
    // A bad file must not leave a new, empty log behind.
    if (!client && !log) import_into(db::Log::open(folder.path() / "rehearsal.db"));
    counts = client ? client->import_log(file)
                    : import_into(log ? std::move(*log) : db::Log::open(flags.log.file()));
  } catch (const Error& error) {
    throw error.within(flags.file);
  }

  Record record;
  std::vector<std::string> parts;
  for (const auto& [type, count] : counts) {
    record.emplace_back(type + "s", count);
    if (count > 0) parts.push_back(counted(count, type));
  }
  if (flags.json) return print_json(record);
  print_line(parts.empty() ? "the log had all of it" : "added " + list_in_words(parts));
}

// The input is copied first, because it may be imported twice and a pipe can be read only once.
void import_log(const Flags& flags) {
  add_to_log(flags, [&](const fs::path& file) {
    FileWriter copy(file);
    read_file_in_pieces(flags.file == "-" ? "/dev/stdin" : flags.file,
                        [&](std::string_view piece) { copy.write(piece); });
    copy.close();
  });
}

void merge_log(const Flags& flags) {
  add_to_log(flags, [&](const fs::path& file) { export_to(db::Log::open_read_only(flags.file), {}, file); });
}

void prune_log(const Flags& flags) {
  const db::Pruning pruning{flags.age.empty() ? 0 : parse_age(flags.age, "--older-than"),
                            flags.log.job_ids(flags.selection.jobs), flags.all, flags.dry_run};
  if (!flags.log.is_remote() && !fs::exists(flags.log.file()))
    throw bad_input("there is no log " + flags.log.file().string());
  const int64_t count = flags.log.is_remote() ? Client(flags.log.server.endpoint()).prune(pruning)
                                              : db::Log::open(flags.log.file()).prune(pruning);
  if (flags.json) return print_json(Record{{"trials", count}});
  print_line((flags.dry_run ? "would delete " : "deleted ") + std::to_string(count) + " trials");
}

}  // namespace

void add_db(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command db =
      program.add_command("db", "Query, back up, export, import, merge and prune the log", "hone db best");
  const auto add = [&](const std::string& name, const char* summary, const char* arguments) {
    Command command = db.add_command(name, summary, "hone db " + name + arguments);
    flags->log.add_to(command);
    command.add_json_flag(flags->json);
    return command;
  };
  add_questions(db);

  Command out = add("export", "Write the log as JSON Lines", " --best > tuned.jsonl");
  out.add_flag("--best", "Only the plans and each task's best schedule", flags->selection.best);
  out.add({"--job", "ID", "Only this job; may repeat"}, flags->selection.jobs);
  out.add({"-o,--output", "FILE", "(default: stdout)"}, flags->file);
  out.on_run([flags] { export_log(*flags); });

  Command backup =
      add("backup", "Copy the log as it is at one moment, even while jobs write to it", " -o monday.db");
  backup.add({"-o,--output", "FILE", "The new copy", true}, flags->file);
  backup.on_run([flags] { back_up_log(*flags); });

  Command in = add("import", "Add an export to the log", " tuned.jsonl");
  in.add({"FILE", "FILE", "The export, or - for stdin", true}, flags->file);
  in.on_run([flags] { import_log(*flags); });

  Command merge = add("merge", "Add another log to this one", " other.db");
  merge.add({"OTHER", "FILE", "The other log, which is only read", true}, flags->file);
  merge.on_run([flags] { merge_log(*flags); });

  Command prune = add("prune", "Delete the trials that only lost, and keep plans, winners and failures",
                      " --older-than 30d");
  prune.add({"--older-than", "30d", "Only trials older than this"}, flags->age);
  prune.add({"--job", "ID", "Only this job's trials; may repeat"}, flags->selection.jobs);
  prune.add_flag("--all", "Of every job and any age", flags->all);
  prune.add_flag("--dry-run", "Only count them", flags->dry_run);
  prune.on_run([flags] { prune_log(*flags); });
}

}  // namespace hone::cli
