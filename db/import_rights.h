// Inside this folder: keeps a user's import from changing what the log gives other users.
#pragma once

#include "db/connection.h"
#include "db/ownership.h"

namespace hone::db {

// A field is empty if the line's type lacks it. A job's own line has its id in both `id` and `job`.
struct ImportedLine {
  std::string type;
  std::string job;
  std::string task;
  std::string id;
};

// Calls `insert` with the caller's rights enforced, and returns its result: whether the line changed the log.
// A winner that would replace another user's is skipped. Any other change to another user's job or plan
// throws Forbidden after the insert, so the transaction must then be rolled back.
bool insert_as(const Caller& caller, Connection& connection, const ImportedLine& line,
               const std::function<bool()>& insert);

}  // namespace hone::db
