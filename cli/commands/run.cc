#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>

#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/loaded_library.h"
#include "cli/output.h"
#include "cli/output_file.h"
#include "support/error.h"
#include "support/npy.h"

namespace hone::cli {
namespace {

struct Flags {
  std::string library;
  std::vector<std::string> inputs;
  std::string output;
  std::optional<int64_t> threads;
  bool emulate = false;
  bool json = false;
};

std::filesystem::path file_of(const Flags& flags, size_t output) {
  return std::filesystem::path(flags.output) / fmt::format("output_{}.npy", output);
}

void check_replaceable(const std::filesystem::path& file) {
  constexpr std::string_view kNpyStart = "\x93NUMPY";
  std::error_code missing;
  if (!std::filesystem::exists(file, missing)) return;
  if (std::filesystem::is_regular_file(file)) {
    std::string start(kNpyStart.size(), '\0');
    std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
    if (start == kNpyStart || std::filesystem::is_empty(file)) return;
  }
  throw bad_input(file.string() + " would be replaced, and is no .npy file; choose another --output-dir");
}

void run(const Flags& flags) {
  LoadedLibrary library(flags.library, static_cast<int>(flags.threads.value_or(0)), flags.emulate);
  library.set_inputs(gather_inputs(library.manifest(), flags.inputs, false, {}));
  for (size_t index = 0; index < library.manifest().outputs.size(); ++index)
    check_replaceable(file_of(flags, index));
  library.run();
  std::error_code error;
  std::filesystem::create_directories(flags.output, error);
  if (error) throw bad_input("--output-dir " + flags.output + ": " + error.message());

  Table table{{"name", "dtype", "shape", "file"}, {}};
  for (const Tensor& output : library.outputs()) {
    const size_t index = table.rows.size();
    const std::filesystem::path file = file_of(flags, index);
    OutputFile(file).install([&](const std::filesystem::path& draft) { write_npy(draft, output); });
    const Cell shape = flags.json
                           ? Cell(to_json(std::vector<Cell>(output.shape().begin(), output.shape().end())))
                           : Cell(fmt::format("{}", fmt::join(output.shape(), "x")));
    table.rows.push_back(
        {library.manifest().outputs[index].name, std::string(name_of(output.dtype())), shape, file.string()});
  }
  print_table(table, flags.json);
}

}  // namespace

void add_run(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.add_command("run", "Run a library on .npy files",
                                        "hone run out --input image=cat.npy --output-dir results");
  command.add({"DIR", "FOLDER", "The library's folder", true}, flags->library);
  command.add({"--input", "NAME=FILE.npy", "One for each input"}, flags->inputs);
  command.add({"--output-dir", "OUT", "Where output_0.npy, output_1.npy... go", true}, flags->output);
  command.add({"--threads", "N", "(default: as tuned)"}, flags->threads, 1, kMaxThreads);
  command.add_flag("--emulate", "Run a library for Arm64, Hexagon or CUDA on this processor", flags->emulate);
  command.add_json_flag(flags->json);
  command.on_run([flags] { run(*flags); });
}

}  // namespace hone::cli
