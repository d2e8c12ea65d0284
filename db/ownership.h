// Whose work a caller may change. A job, with its trials, winners and plan, belongs to its user.
#pragma once

#include <string>

#include "support/error.h"

namespace hone::db {

// The default is an admin, since someone who opens the log's file directly could change anything anyway.
struct Caller {
  std::string name;
  bool is_admin = true;

  bool may_change(const std::string& owner) const { return is_admin || owner == name; }
};

// The request is valid, but the caller lacks the right to make it.
class Forbidden : public Error {
 public:
  explicit Forbidden(const std::string& message) : Error(Fault::bad_input, message) {}
};

// `action` ends the sentence "only its owner or an admin may".
inline void require_owner(const Caller& caller, const std::string& job, const std::string& owner,
                          const std::string& action) {
  if (caller.may_change(owner)) return;
  throw Forbidden("job " + job + " belongs to " + (owner.empty() ? "another user" : owner) +
                  ", and only its owner or an admin may " + action);
}

}  // namespace hone::db
