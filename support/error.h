// The one error type. It carries what the user needs, and `cli/` turns it into an exit status.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace hone {

// Whose fault it is. The values are the exit statuses.
enum class Fault : uint8_t { failure = 1, bad_input = 2, interrupted = 130 };

// What the machine lacked, if that is the cause of a failure.
enum class Shortage : uint8_t {
  none,
  memory_or_time,  // Smaller work may still succeed.
  room             // Disk space, file descriptors or processes, which all work needs.
};

class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message, Shortage shortage = Shortage::none)
      : std::runtime_error(message), fault_(fault), shortage_(shortage) {}

  Fault fault() const { return fault_; }
  Shortage shortage() const { return shortage_; }

  // The same error with its place (a file, a node) in front.
  Error within(const std::string& place) const { return {fault_, place + ": " + what(), shortage_}; }

 private:
  Fault fault_;
  Shortage shortage_;
};

// The input or the call is wrong or unsupported.
inline Error bad_input(const std::string& message) { return {Fault::bad_input, message}; }

// Anything else that went wrong.
inline Error failure(const std::string& message, Shortage shortage = Shortage::none) {
  return {Fault::failure, message, shortage};
}

inline Error interruption() { return {Fault::interrupted, "interrupted"}; }

// Throws when one of hone's own invariants does not hold.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) throw failure(std::string("internal error: expected that ") + invariant);
}

}  // namespace hone
