#include "compiler/library/ptxas.h"

#include <string>

#include "support/files.h"
#include "support/subprocess.h"

namespace hone {

std::optional<std::filesystem::path> find_ptxas() {
  const std::filesystem::path program = find_program("ptxas").value_or("/usr/local/cuda/bin/ptxas");
  return std::filesystem::exists(program) ? std::optional(program) : std::nullopt;
}

std::optional<Assembled> assemble(std::string_view ptx, const Target& target) {
  const std::optional<std::filesystem::path> program = find_ptxas();
  if (!program) return {};
  const TemporaryFolder folder;
  write_file(folder.path() / "kernel.ptx", ptx);
  ProgramResult result;
  try {
    result = run_program(
        {*program, "-v", "-arch=sm_" + std::to_string(target.capability), "kernel.ptx", "-o", "kernel.cubin"},
        {.folder = folder.path()});
  } catch (const Error& error) {
    // A compile worker's sandbox refuses to start a ptxas that is a script, which must not fail the kernel.
    if (error.shortage() != Shortage::none) throw;
    return {};
  }
  if (!result.ending.succeeded()) return {};
  const std::string report = result.output + result.errors;
  const std::string unit = " bytes spill stores";
  int64_t bytes = 0;
  for (size_t end = report.find(unit); end != std::string::npos; end = report.find(unit, end + 1))
    bytes += std::stoll(report.substr(report.rfind(' ', end - 1)));
  return Assembled{read_file(folder.path() / "kernel.cubin"), bytes};
}

}  // namespace hone
