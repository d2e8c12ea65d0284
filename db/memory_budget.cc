#include "db/memory_budget.h"

#include <sqlite3.h>

#include <mutex>
#include <optional>

namespace hone::db {
namespace {

sqlite3_mem_methods plain;
thread_local std::optional<int64_t> bytes_left;

bool may_grow(int64_t bytes) { return !bytes_left || bytes <= *bytes_left; }

int64_t size_of(void* memory) { return memory != nullptr ? plain.xSize(memory) : 0; }

void spend(int64_t bytes) {
  if (bytes_left) *bytes_left -= bytes;
}

void* allocate(int bytes) {
  void* memory = may_grow(bytes) ? plain.xMalloc(bytes) : nullptr;
  spend(size_of(memory));
  return memory;
}

void* reallocate(void* memory, int bytes) {
  const int64_t before = size_of(memory);
  void* moved = may_grow(bytes - before) ? plain.xRealloc(memory, bytes) : nullptr;
  if (moved != nullptr) spend(size_of(moved) - before);
  return moved;
}

void release(void* memory) {
  spend(-size_of(memory));
  plain.xFree(memory);
}

}  // namespace

void count_sqlite_memory() {
  static std::once_flag once;
  std::call_once(once, [] {
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &plain);
    sqlite3_mem_methods counted = plain;
    counted.xMalloc = allocate;
    counted.xRealloc = reallocate;
    counted.xFree = release;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &counted);
    // SQLite's own memory statistics would take a lock for each allocation.
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  });
}

MemoryBudget::MemoryBudget(int64_t bytes) { bytes_left = bytes; }

MemoryBudget::~MemoryBudget() { bytes_left.reset(); }

}  // namespace hone::db
