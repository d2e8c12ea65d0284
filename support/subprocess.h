// Child processes, which never outlive this one, even if it is killed.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

using Deadline = std::chrono::steady_clock::time_point;
inline constexpr Deadline kNoDeadline = Deadline::max();

inline Deadline after(std::chrono::steady_clock::duration wait) {
  return std::chrono::steady_clock::now() + wait;
}

inline Deadline after(double seconds) {
  return after(std::chrono::duration_cast<Deadline::duration>(std::chrono::duration<double>(seconds)));
}

struct Ending {
  int status = 0;  // The exit status, if no signal ended the process.
  int signal = 0;

  bool succeeded() const { return status == 0 && signal == 0; }
};

// "exited with status 3", or "was killed by SIGSEGV (Segmentation fault)".
std::string to_string(const Ending& ending);

struct SpawnOptions {
  // "NAME=VALUE" entries that override the inherited environment. HONE_TOKEN is not inherited.
  std::vector<std::string> environment;
  std::filesystem::path folder;  // The working directory. Empty for the current one.
  bool capture_errors = false;   // Collect the child's stderr for `errors`, instead of sharing ours.
  // Give the child its own process group, which Ctrl-C does not reach. `signal` then goes to the whole group.
  bool own_group = false;
};

enum class Transfer : uint8_t { done, closed, timed_out };

// The child's stdin and stdout are one end of a socket pair, and it inherits no other descriptor but stderr.
// One thread may read while another writes, and any may signal or wait.
class Subprocess {
 public:
  // Looks for command[0] on the PATH unless it has a slash. Throws if the program cannot be started.
  explicit Subprocess(const std::vector<std::string>& command, const SpawnOptions& options = {});
  Subprocess(Subprocess&&) noexcept;
  Subprocess& operator=(Subprocess&&) noexcept;
  ~Subprocess();  // Kills the child if it is still running.

  int pid() const;

  Transfer write(std::string_view bytes, Deadline deadline = kNoDeadline);
  void close_input();

  // These take nothing from the stream unless they return `done`.
  Transfer read(size_t count, std::string& bytes, Deadline deadline = kNoDeadline);
  Transfer read_line(std::string& line, Deadline deadline = kNoDeadline);  // Without its newline.
  Transfer read_to_end(std::string& bytes, Deadline deadline = kNoDeadline);

  // What the child has written to stderr so far. Needs `capture_errors`.
  std::string errors() const;

  // Does nothing once the child has ended, so a reused pid is never hit.
  void signal(int number);

  // Returns nothing if the child is still running at the deadline.
  std::optional<Ending> wait_until(Deadline deadline);
  Ending wait();

  // Sends SIGKILL, and waits. If the child had already ended, returns how it ended.
  Ending kill();

 private:
  class Child;
  std::unique_ptr<Child> child_;
};

struct ProgramResult {
  Ending ending;
  std::string output;
  std::string errors;
};

// Runs a command to completion, with no input. Throws if it is still running at the deadline.
ProgramResult run_program(const std::vector<std::string>& command, SpawnOptions options = {},
                          Deadline deadline = kNoDeadline);

std::optional<std::filesystem::path> find_program(const std::string& name);  // On the PATH.

std::filesystem::path this_program();

// The program of that name in the same folder as this executable. Throws if it is not there.
std::filesystem::path sibling_program(const std::string& name);

}  // namespace hone
