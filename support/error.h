// The one error type. It carries what the user needs, and `cli/` turns it into an exit status.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace hone {

// Whose fault it is. The values are the exit statuses.
enum class Fault : uint8_t { failure = 1, bad_input = 2, interrupted = 130 };

class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}

  Fault fault() const { return fault_; }

  // The same error with its place (a file, a node) in front.
  Error within(const std::string& place) const { return {fault_, place + ": " + what()}; }

 private:
  Fault fault_;
};

// The input or the call is wrong or unsupported.
inline Error bad_input(const std::string& message) { return {Fault::bad_input, message}; }

// Anything else that went wrong.
inline Error failure(const std::string& message) { return {Fault::failure, message}; }

inline Error interruption() { return {Fault::interrupted, "interrupted"}; }

// Throws when one of hone's own invariants does not hold.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) throw failure(std::string("internal error: expected that ") + invariant);
}

}  // namespace hone
