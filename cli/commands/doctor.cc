// Tests each kind of device as an agent would, with one correct kernel and one wrong one.
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "compiler/library/ptxas.h"
#include "compiler/library/self_test.h"
#include "device_agent/local_runner.h"
#include "device_agent/probe/emulator.h"
#include "device_agent/probe/gpu.h"
#include "support/host.h"
#include "support/text.h"

namespace hone::cli {
namespace {

using Check = std::function<std::string()>;

// Adds a row for one check, which returns what it found, or throws an error that says what is missing.
void examine(Table& table, const std::string& what, bool json, const Check& check) {
  bool is_usable = true;
  std::string detail;
  try {
    detail = check();
  } catch (const Error& error) {
    is_usable = false;
    detail = error.what();
  }
  table.rows.push_back(
      {what, json ? Cell(JsonText{is_usable ? "true" : "false"}) : Cell(is_usable ? "yes" : "no"), detail});
}

void self_test(const Target& target, const runner::Confinement& confinement) {
  const SelfTest test = make_self_test(target);
  const LocalRunner::Answer answer =
      LocalRunner(sibling_program("hone-runner"), confinement)
          .measure({.workload = test.workload,
                    .entries = {runner::Candidate{test.right}, runner::Candidate{test.wrong}}});
  if (const auto* refusal = std::get_if<runner::Refusal>(&answer)) throw failure(refusal->reason);
  const std::vector<Verdict>& verdicts = std::get<runner::Results>(answer).verdicts;
  if (verdicts[0].status != TrialStatus::ok) throw failure("a right kernel fails: " + verdicts[0].detail);
  if (verdicts[1].status != TrialStatus::wrong_result) throw failure("a wrong kernel is not noticed");
}

std::string check_processor(const std::string& name) {
  const Target target = parse_target(name);
  if (!runs_on(target, parse_target("host")))
    throw failure("this processor lacks its instructions; it builds, and tunes on a farm");
  sibling_program("hone-agent");
  self_test(target, {.optional = 1});
  if (name != "host") return "runs on this processor";
  return target.name + ", " + std::to_string(usable_cores()) + " usable cores, with the key " +
         describe_host().key;
}

std::string check_emulator(const std::string& name) {
  const Target target = parse_target(name);
  const Emulator emulator(target);
  self_test(target, {.probe = emulator.command()});
  emulator.require_counts();
  return "emulated by " + emulator.hardware() + ", which counts " + emulator.unit();
}

std::string check_gpu(int ordinal) {
  const Gpu gpu(ordinal);
  const Target target = gpu.target();
  self_test(target, {.optional = 1, .gpu = ordinal});
  try {
    self_test(target, {.gpu = ordinal});
  } catch (const Error&) {
    return gpu.name() + ", " + target.name + "; its agent needs --allow-unconfined";
  }
  return gpu.name() + ", " + target.name;
}

int count_gpus() {
  try {
    return Gpu(0).count();
  } catch (const Error&) {
    return 0;
  }
}

std::string check_phones() {
  if (!find_program("adb")) throw failure("there is no adb on the PATH; `apt install adb` has it");
  std::vector<std::string> ready;
  std::vector<std::string> others;
  for (const std::string& line : split(hone::run_program({"adb", "devices"}, {}, after(20.0)).output, "\n")) {
    const std::vector<std::string> words = split(line, "\t");
    if (words.size() == 2)
      (words[1] == "device" ? ready : others)
          .push_back(words[0] + (words[1] == "device" ? "" : " is " + words[1]));
  }
  if (ready.empty())
    throw failure(others.empty() ? "adb finds none; attach one, with USB debugging on"
                                 : list_in_words(others));
  return "for `hone-agent --adb`: " + list_in_words(ready);
}

void doctor(bool json) {
  Table table{{"what", "usable", "detail"}, {}};
  for (const char* name : {"host", "x86-64-v3", "x86-64-v4"})
    examine(table, name, json, [&] { return check_processor(name); });
  examine(table, "sandbox", json, [] {
    self_test(parse_target("host"), {});
    return "an agent here can confine the code that a server sends";
  });
  for (const char* name : {"aarch64-linux", "aarch64-android", "hexagon-v66"})
    examine(table, name, json, [&] { return check_emulator(name); });
  examine(table, "phones", json, check_phones);
  for (int ordinal = 0, count = std::max(count_gpus(), 1); ordinal < count; ++ordinal)
    examine(table, "gpu " + std::to_string(ordinal), json, [&] { return check_gpu(ordinal); });
  examine(table, "ptxas", json, [] {
    if (!find_ptxas())
      throw failure("it is optional; with it, a GPU's candidates that spill are dropped untimed");
    return find_ptxas().value_or("").string();
  });
  print_table(table, json);
  if (!json) print_note("This is what can be measured here. Building for a target needs no device.");
}

}  // namespace

void add_doctor(Command& program) {
  const auto json = std::make_shared<bool>(false);
  Command command = program.add_command(
      "doctor", "Say which targets and devices are usable here, and what is missing", "hone doctor");
  command.add_json_flag(*json);
  command.on_run([json] { doctor(*json); });
}

}  // namespace hone::cli
