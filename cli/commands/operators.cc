#include "cli/commands/commands.h"
#include "cli/output.h"
#include "compiler/import/import_model.h"

namespace hone::cli {

void add_operators(Command& program) {
  const auto json = std::make_shared<bool>(false);
  const auto tflite = std::make_shared<bool>(false);
  Command command =
      program.add_command("operators", "List the ONNX operators that hone imports", "hone operators");
  command.add_flag("--tflite", "The TFLite ones instead", *tflite);
  command.add_json_flag(*json);
  command.on_run([json, tflite] {
    const std::vector<std::string> names = supported_operators(*tflite);
    if (*json) return print_json(to_json(std::vector<Cell>(names.begin(), names.end())));
    for (const std::string& name : names) print_line(name);
  });
}

}  // namespace hone::cli
