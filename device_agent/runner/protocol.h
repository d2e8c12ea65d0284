// The messages between an agent and `hone-runner`, which takes no arguments, reads its standard input, writes
// its standard output, and exits when its input closes.
//
// The agent first sends one Confinement, and then a Request. The runner answers with any number of Touching
// and then one Results or one Refusal, and waits for the next Request. If instead the runner dies, or is
// silent for longer than the last Touching allowed, the entry that this Touching named is blamed. The agent
// then starts another runner, and repeats the request without that entry:
//
//   agent                         runner
//   Confinement, Request{A, B}    Touching{kWorkload}, Touching{0}, Touching{1}, LastWords, and dies
//   Confinement, Request{A}       Touching{kWorkload}, Touching{0}, Touching{kWorkload}, Results
//
// Here B's verdict is `crashed`, and A's comes from the second runner.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "support/trial.h"

namespace hone::runner {

// A shared object that exports `hone_candidate`.
struct Candidate {
  std::string object;
};

// A whole model's libNAME.so.
struct Library {
  std::string path;
  std::string name;   // The prefix of the library's symbols, without the underscore.
  int32_t steps = 0;  // The library's number of steps, if their costs are wanted.
};

using Entry = std::variant<Candidate, Library>;

// Asks the runner to check each entry, and to time those that pass, interleaved. Entries are candidates if
// the workload has a reference kernel, and otherwise libraries. The first library is the reference for the
// others, so they cannot be checked if it crashes or hangs.
struct Request {
  std::string workload;  // A shared object that exports `hone_workload`. Its reference output is cached.
  int32_t threads = 1;
  Effort effort = Effort::quick;
  std::vector<Entry> entries;
};

inline constexpr int32_t kWorkload = -1;

// Sent before the runner runs any code of an entry or of the workload.
struct Touching {
  int32_t entry = kWorkload;  // An index into the request's entries, or kWorkload.
  int64_t patience_ms = 0;    // A longer silence is a hang.
};

// Sent, where possible, just before a signal kills the runner: "it reached outside the output".
struct LastWords {
  std::string detail;
};

// One verdict for each entry, with costs in the probe's unit. An entry that cannot be loaded is
// `build_failed`.
struct Results {
  std::vector<Verdict> verdicts;
};

// Nothing can be measured with this request, through no fault of a candidate: the workload does not load, or
// its reference output is wrong or is mostly NaN.
struct Refusal {
  std::string reason;
};

// The connection to the probe was lost, or the probe could not start. The runner exits.
struct Lost {
  std::string reason;
};

// Where generated code runs, and what its sandbox allows.
struct Confinement {
  int64_t memory_bytes = INT64_MAX;
  std::string folder;              // The folder from which libraries may be read.
  uint8_t optional = 0;            // Whether to run unconfined if the sandbox cannot be set up.
  std::vector<std::string> probe;  // The command that starts a probe. If empty, code runs in the runner.
  int32_t gpu = -1;  // The GPU's ordinal, or -1. With a GPU and a `folder`, only libraries can be measured.
};

using Message = std::variant<Request, Touching, LastWords, Results, Refusal, Confinement, Lost>;

// Wraps `confinement.probe`, an emulator's command line, in a command that runs it in a sandbox.
std::vector<std::string> confined_command(const std::string& runner_program, const Confinement& confinement);
inline constexpr std::string_view kConfineFlag = "--confine";

// One frame: the length of the rest in four little-endian bytes, the index of the alternative, then the
// fields.
std::string encode(const Message& message);

// Takes the first message off the front of `received`. Returns nothing, and leaves `received` alone, until a
// whole frame is there. Throws hone::Error if the bytes are not a message.
std::optional<Message> take_message(std::string& received);

// Blocking forms. They return false or nothing when the other end has closed. The caller ignores SIGPIPE.
bool write_message(int fd, const Message& message);
std::optional<Message> read_message(int fd);

// Sends LastWords without allocating, so that a signal handler may call it.
void write_last_words(int fd, std::string_view detail);

}  // namespace hone::runner
