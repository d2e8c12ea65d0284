#include "device_agent/adb.h"

#include "support/error.h"
#include "support/subprocess.h"

namespace hone {
namespace {

constexpr double kPatienceSeconds = 30;

std::string trimmed(std::string text) { return text.erase(text.find_last_not_of(" \r\n") + 1); }

// A command that hangs is reported as failed.
ProgramResult run(const std::vector<std::string>& command) {
  try {
    return run_program(command, {}, after(kPatienceSeconds));
  } catch (const Error& error) {
    return {{.status = 1}, "", error.what()};
  }
}

}  // namespace

Adb::Adb(std::string serial) : serial_(std::move(serial)) {
  if (!find_program("adb")) throw bad_input("--adb needs adb on the PATH; `apt install adb` has it");
}

std::vector<std::string> Adb::with(const std::vector<std::string>& arguments) const {
  std::vector<std::string> command{"adb", "-s", serial_};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

std::string Adb::absence() const {
  const ProgramResult result = run(with({"get-state"}));
  if (trimmed(result.output) == "device") return "";
  const std::string said = trimmed(result.output + result.errors);
  const auto says = [&](const char* words) { return said.find(words) != std::string::npos; };
  const std::string phone = "the phone " + serial_;
  if (says("unauthorized") || says("authorizing"))
    return phone + " has not authorised this computer; unlock it, and allow USB debugging when it asks";
  if (says("offline")) return phone + " is offline; plug it in again, or run `adb reconnect offline`";
  if (says("permissions"))
    return "this user may not open " + phone + "; join the group plugdev, and plug it in again";
  if (says("not found"))
    return phone + " is not attached; plug it in with USB debugging on, and see `adb devices` for its serial";
  return phone + " is not ready; adb says: " + said;
}

std::string Adb::shell(const std::string& command) const { return trimmed(run(stream(command)).output); }

std::vector<std::string> Adb::stream(const std::string& command) const {
  return with({"shell", "-T", "-e", "none", command});
}

void Adb::push(const std::filesystem::path& file, const std::string& place) const {
  const ProgramResult result = run(with({"push", file, place}));
  if (!result.ending.succeeded())
    throw failure("cannot copy the probe to the phone " + serial_ + ": " +
                  trimmed(result.output + result.errors));
}

}  // namespace hone
