// Inside this folder: keeps a user's import from changing what the log gives other users.
#pragma once

#include "db/connection.h"
#include "db/ownership.h"

namespace hone::db {

// A field that its type lacks is empty. A job's own line has its id in `job` too.
struct ImportedLine {
  std::string type;
  std::string job;
  std::string task;
  std::string id;
};

// Calls `insert`, which says whether the line was new, and returns the same. A winner that would replace
// another's is left out. Any other change to another's job or plan is forbidden, and the caller must then
// roll back.
bool insert_as(const Caller& caller, Connection& connection, const ImportedLine& line,
               const std::function<bool()>& insert);

}  // namespace hone::db
