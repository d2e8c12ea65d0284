// How a command declares its arguments. It hides CLI11, whose header is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace hone::cli {

// An argument. `name` is "MODEL" for a positional one, and "--time" or "-o,--output" for others.
struct Argument {
  std::string name;
  std::string placeholder;  // What stands for its value in the help: "FILE".
  std::string help;
  bool required = false;
};

class Command {
 public:
  Command(CLI::App& app, std::function<void()>& chosen) : app_(&app), chosen_(&chosen) {}

  // `example` is a whole command line. A command without a summary is left out of the help.
  Command add_command(const std::string& name, const std::string& summary, const std::string& example);

  // Each `value` must outlive the parse, and is left unchanged unless the argument is given.
  void add(const Argument& argument, std::string& value);
  // An argument that may repeat. Each value passes through `convert`, if there is one.
  void add(const Argument& argument, std::vector<std::string>& values,
           std::string (*convert)(const std::string&) = nullptr);
  void add(const Argument& argument, std::optional<int64_t>& value, int64_t min, int64_t max = INT64_MAX);
  // An option whose value is optional, and defaults to `implied`.
  void add(const Argument& argument, std::string& value, const std::string& implied);
  void add_flag(const std::string& name, const std::string& help, bool& value);
  void add_json_flag(bool& value);

  // Valid only after the parse.
  bool was_given(const std::string& name) const;

  // What to do when this command is the one chosen. It fails by throwing.
  void on_run(std::function<void()> action);

 private:
  CLI::App* app_;
  std::function<void()>* chosen_;
};

struct ProgramText {
  std::string name;
  std::string summary;
  std::string example;
};

// Parses the command line, runs the chosen command, reports its error if any, and gives the exit status.
int run_program(const ProgramText& text, const std::function<void(Command)>& declare, int argc, char** argv);

}  // namespace hone::cli
