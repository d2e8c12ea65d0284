#include "cli/command.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <span>
#include <string_view>

#include "cli/interruption.h"
#include "cli/output.h"
#include "cli/sudden_ends.h"
#include "support/current_error.h"
#include "support/process_limits.h"
#include "support/target.h"
#include "support/text.h"
#include "support/version.h"

namespace hone::cli {
namespace {

void describe(CLI::Option* option, const Argument& argument) {
  option->type_name(argument.placeholder)->required(argument.required);
}

// Rejects an empty value, so that an unset shell variable does not silently select the default.
const std::string& not_empty(const Argument& argument, const std::string& text) {
  if (text.empty()) throw bad_input(argument.name + " is empty");
  return text;
}

int64_t parse_integer(const Argument& argument, const std::string& text, int64_t min, int64_t max) {
  int64_t value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, status] = std::from_chars(text.data(), end, value);
  if (status == std::errc() && stop == end && value >= min && value <= max) return value;
  const std::string range = max == INT64_MAX ? "of at least " + std::to_string(min)
                                             : "from " + std::to_string(min) + " to " + std::to_string(max);
  throw bad_input(argument.name + " takes a whole number " + range + ", not '" + text + "'");
}

// The deepest subcommand that the user named. Appends its path, such as "hone db ", to `words`.
const CLI::App& innermost(const CLI::App& app, std::string& words) {
  words += app.get_name() + " ";
  const std::vector<CLI::App*> named = app.get_subcommands();
  return named.empty() ? app : innermost(*named.front(), words);
}

Error usage_error(const CLI::App& app, const std::string& message) {
  std::string words;
  innermost(app, words);
  return bad_input(message + "; see '" + words + "--help'");
}

std::vector<std::string> commands_of(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands(nullptr)) {
    if (!command->get_group().empty()) names.push_back(command->get_name());
  }
  return names;
}

std::vector<std::string> flags_of(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  return names;
}

Error missing_command(const CLI::App& app) {
  std::string words;
  return usage_error(
      app, "name a command: " + fmt::format("{}", fmt::join(commands_of(innermost(app, words)), ", ")));
}

// Reports an unknown flag or command first, because a typo is the likely cause of any other parse error.
Error parse_error(const CLI::App& app, const CLI::ParseError& error) {
  std::string words;
  const CLI::App& command = innermost(app, words);
  for (const std::string& word : app.remaining(true)) {
    const bool is_flag = word.starts_with('-') && word != "--";
    if (!is_flag && commands_of(command).empty()) continue;
    const std::string name = word.substr(0, word.find('='));
    return usage_error(app, std::string("unknown ") + (is_flag ? "flag " : "command ") + name +
                                suggestion_for(name, is_flag ? flags_of(command) : commands_of(command)));
  }
  return usage_error(app, error.what());
}

// Prints the completions of the last word, for the shell completion scripts. If there are none, the scripts
// offer file names.
void complete(const CLI::App& app, std::span<char*> words) {
  const CLI::App* command = &app;
  for (const char* word : words.first(words.size() - 1)) {
    if (std::ranges::count(commands_of(*command), word) > 0) command = command->get_subcommand(word);
  }
  const std::string_view start = words.back();
  const bool wants_target = words.size() > 1 && words.end()[-2] == std::string_view("--target");
  for (const std::string& choice : wants_target             ? target_names()
                                   : start.starts_with('-') ? flags_of(*command)
                                                            : commands_of(*command)) {
    if (choice.starts_with(start)) print_line(choice);
  }
}

void parse_and_run(const ProgramText& text, const std::function<void(Command)>& declare, int argc,
                   char** argv) {
  CLI::App app(text.summary, text.name);
  app.footer("Example:\n  " + text.example);
  app.set_version_flag("--version", text.name + " " + std::string(version()), "Print the version");
  app.set_help_flag("-h,--help", "Print this help");
  app.get_formatter()->column_width(32);
  std::function<void()> chosen;
  declare(Command(app, chosen));
  if (argc > 2 && argv[1] == std::string_view("--complete"))
    return complete(app, std::span(argv + 2, argv + argc));
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return;
  } catch (const CLI::ParseError& error) {
    throw parse_error(app, error);
  }
  if (!chosen) throw missing_command(app);
  chosen();
}

int report(const Error& error, const std::string& program, bool json) {
  print_note(program + ": " + error.what());
  if (json) print_json(Record{{"error", std::string(error.what())}});
  return static_cast<int>(error.fault());
}

}  // namespace

Command Command::add_command(const std::string& name, const std::string& summary,
                             const std::string& example) {
  app_->require_subcommand(0, 1);
  CLI::App* const command = app_->add_subcommand(name, summary);
  command->group(summary.empty() ? "" : "Commands")->footer("Example:\n  " + example);
  return {*command, *chosen_};
}

void Command::add(const Argument& argument, std::string& value) {
  const auto store = [argument, &value](const CLI::results_t& texts) {
    value = not_empty(argument, texts.front());
    return true;
  };
  describe(app_->add_option(argument.name, CLI::callback_t(store), argument.help), argument);
}

void Command::add(const Argument& argument, std::vector<std::string>& values,
                  std::string (*convert)(const std::string&)) {
  const auto store = [argument, &values, convert](const CLI::results_t& texts) {
    for (const std::string& text : texts)
      values.push_back(convert != nullptr ? convert(not_empty(argument, text)) : not_empty(argument, text));
    return true;
  };
  describe(app_->add_option(argument.name, CLI::callback_t(store), argument.help)->take_all(), argument);
}

void Command::add(const Argument& argument, std::optional<int64_t>& value, int64_t min, int64_t max) {
  const auto store = [argument, &value, min, max](const CLI::results_t& texts) {
    value = parse_integer(argument, texts.front(), min, max);
    return true;
  };
  describe(app_->add_option(argument.name, CLI::callback_t(store), argument.help), argument);
}

void Command::add(const Argument& argument, std::string& value, const std::string& implied) {
  const auto store = [implied, &value](const CLI::results_t& texts) {
    value = texts.empty() || texts.front().empty() ? implied : texts.front();
    return true;
  };
  describe(app_->add_option(argument.name, CLI::callback_t(store), argument.help)->expected(0, 1), argument);
}

void Command::add_flag(const std::string& name, const std::string& help, bool& value) {
  app_->add_flag_callback(name, [&value] { value = true; }, help);
}

void Command::add_json_flag(bool& value) { add_flag("--json", "Print one JSON value on stdout", value); }

bool Command::was_given(const std::string& name) const { return app_->count(name) > 0; }

void Command::on_run(std::function<void()> action) {
  app_->callback([chosen = chosen_, action = std::move(action)] { *chosen = action; });
}

int run_program(const ProgramText& text, const std::function<void(Command)>& declare, int argc, char** argv) {
  // Writing to a closed pipe or socket should return an error to the writer, not kill the process.
  std::signal(SIGPIPE, SIG_IGN);
  survive_file_size_limit();
  // Scan for --json by hand, because a command line that does not parse is reported in JSON too.
  const bool json = std::ranges::any_of(std::span(argv, static_cast<size_t>(argc)),
                                        [](std::string_view word) { return word == "--json"; });
  report_on_termination([name = text.name, json] { return report(current_error(), name, json); });
  report_on_abort_for_memory(text.name + ": " + kOutOfMemory + "\n",
                             json ? to_json(Record{{"error", kOutOfMemory}}).text + "\n" : "");
  // No signal thread for a compile worker, which must be single-threaded when it enters its sandbox.
  if (argc < 2 || std::string_view(argv[1]) != "worker")
    watch_for_interruptions([name = text.name, json] { return report(interruption(), name, json); });
  try {
    parse_and_run(text, declare, argc, argv);
  } catch (const std::exception&) {
    return report(current_error(), text.name, json);
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    // A pipe's reader, such as `head`, has closed it on purpose, so fail without a message.
    if (std::error_code ignored; std::filesystem::is_fifo("/dev/stdout", ignored)) return 1;
    return report(failure("cannot write to stdout"), text.name, false);
  }
  return 0;
}

}  // namespace hone::cli
