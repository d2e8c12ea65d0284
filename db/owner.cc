#include "db/owner.h"

#include <unistd.h>

#include <fstream>

#include "support/host.h"
#include "support/text.h"

namespace hone::db {
namespace {

std::string first_line(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  return line;
}

// "PID START BOOT", or empty if there is no such process.
std::string process_numbered(const std::string& pid) {
  constexpr size_t kStartTime = 19;  // Among the fields after the program's name.
  const std::vector<std::string> fields =
      split(split(first_line("/proc/" + pid + "/stat"), ") ").back(), " ");
  if (fields.size() <= kStartTime || fields[0] == "Z") return "";
  return pid + " " + fields[kStartTime] + " " + machine_identity();
}

}  // namespace

std::string this_process() { return process_numbered(std::to_string(getpid())); }

bool is_running(const std::string& process) { return process_numbered(split(process, " ")[0]) == process; }

}  // namespace hone::db
