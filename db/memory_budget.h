// Inside db/: a bound on SQLite's memory for one thread. SQLite's own bound holds for the whole process,
// where a greedy query would make a job's writes fail.
#pragma once

#include <cstdint>

namespace hone::db {

// Must come before any other use of SQLite. Later calls do nothing.
void count_sqlite_memory();

// While one lives, what SQLite holds for this thread cannot grow by more than `bytes`: it gives SQLITE_NOMEM.
class MemoryBudget {
 public:
  explicit MemoryBudget(int64_t bytes);
  MemoryBudget(const MemoryBudget&) = delete;
  MemoryBudget& operator=(const MemoryBudget&) = delete;
  ~MemoryBudget();
};

}  // namespace hone::db
