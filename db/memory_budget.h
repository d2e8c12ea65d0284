// Inside db/: a per-thread limit on SQLite's memory. SQLite's own limit is process-wide, so under it a greedy
// query would make a job's writes fail.
#pragma once

#include <cstdint>

namespace hone::db {

// Installs the counting allocator. Must come before any other use of SQLite. Later calls do nothing.
void count_sqlite_memory();

// While a MemoryBudget lives, SQLite's memory on this thread can grow by at most `bytes`. Beyond that, its
// calls fail with SQLITE_NOMEM.
class MemoryBudget {
 public:
  explicit MemoryBudget(int64_t bytes);
  MemoryBudget(const MemoryBudget&) = delete;
  MemoryBudget& operator=(const MemoryBudget&) = delete;
  ~MemoryBudget();
};

}  // namespace hone::db
