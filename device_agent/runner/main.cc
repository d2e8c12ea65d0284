// hone-runner: the process that checks and times generated code. protocol.h says how it is driven.
#include <unistd.h>

#include <iostream>

#include "device_agent/runner/blame.h"
#include "device_agent/runner/referee.h"
#include "runtime/cpu.h"
#include "support/error.h"
#include "support/files.h"
#include "support/process_limits.h"
#include "support/sandbox.h"

namespace hone::runner {
namespace {

constexpr const char* kAdvice = "; --allow-unconfined runs it all the same";

// With a remote or emulated probe, no generated code runs in this process, so it needs no sandbox.
void confine(const Confinement& confinement) {
  try {
    if (confinement.probe.empty()) enter_sandbox(confinement.memory_bytes, confinement.folder);
  } catch (const Error& error) {
    if (confinement.optional == 0) throw failure(error.what() + std::string(kAdvice));
  }
}

// A GPU's driver may need more than the sandbox allows, so here --allow-unconfined skips the sandbox.
void start_gpu(const Confinement& confinement, std::optional<Gpu>& gpu, std::optional<Probe>& probe) {
  // Candidates are compiled once, and would push the user's own programs out of the driver's cache.
  setenv("CUDA_CACHE_DISABLE", "1", 1);  // NOLINT(concurrency-mt-unsafe): there is no other thread yet
  const bool is_confined = confinement.optional == 0;
  try {
    if (is_confined) hide_files_from_gpu_driver(confinement.folder);
    gpu.emplace(confinement.gpu).enter_context();
    warm_up(*gpu);
    if (confinement.folder.empty()) probe.emplace(*gpu, die_with_probe);
    if (is_confined) enter_gpu_sandbox();
  } catch (const Error& error) {
    if (!is_confined) throw;
    throw failure(error.what() +
                  std::string("; if the sandbox is the cause, --allow-unconfined turns it off"));
  }
}

void serve() {
  start_reporting();
  // A library asks Linux for AMX itself, but a candidate is a bare kernel, so the runner must ask.
  if ((hone_cpu_features() & HONE_CPU_AMX) != 0) hone_allow_tiles();
  const std::optional<Message> first = read_message(STDIN_FILENO);
  if (!first) return;
  const auto& confinement = std::get<Confinement>(*first);
  std::string obstacle;
  std::optional<Gpu> gpu;
  std::optional<Probe> probe;
  try {
    if (confinement.gpu >= 0) {
      start_gpu(confinement, gpu, probe);
    } else {
      confine(confinement);
    }
  } catch (const Error& error) {
    obstacle = error.what();
  }
  Referee referee(probe ? *probe : probe.emplace(confinement.probe, die_with_probe), gpu.has_value());
  while (const std::optional<Message> message = read_message(STDIN_FILENO)) {
    Message answer = Refusal{obstacle};
    try {
      if (obstacle.empty()) answer = referee.answer(std::get<Request>(*message));
    } catch (const Error& error) {
      stop_watching();
      answer = Refusal{error.what()};
    }
    if (!write_message(message_descriptor(), answer)) return;
  }
}

// Enters the sandbox and execs the emulator. `words` are confined_command's arguments after the flag.
void become_emulator(char** words) {
  try {
    enter_emulators_sandbox(std::stoll(words[0]), words[1], words[3]);
  } catch (const Error& error) {
    if (words[2][0] == '0') throw failure(error.what() + std::string(kAdvice));
  }
  execv(words[3], words + 3);
  throw failure("cannot start " + std::string(words[3]) + ": " + system_message(errno));
}

}  // namespace
}  // namespace hone::runner

// LeakSanitizer's check at exit starts a process, which the sandbox forbids.
extern "C" int __lsan_is_turned_off() { return 1; }  // NOLINT(readability-identifier-naming)

int main(int argc, char** argv) {
  const bool confines = argc > 5 && argv[1] == hone::runner::kConfineFlag;
  if (!confines && (argc > 1 || isatty(STDIN_FILENO) != 0)) {
    std::cerr << "hone-runner is started by hone-agent, and takes no arguments.\n";
    return 2;
  }
  hone::survive_file_size_limit();
  try {
    if (confines) hone::runner::become_emulator(argv + 2);
    hone::runner::serve();
  } catch (const std::exception& error) {
    std::cerr << "hone-runner: " << error.what() << "\n";
    return 1;
  }
}
