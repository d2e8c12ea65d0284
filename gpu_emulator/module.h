// Runs PTX on the CPU, a warp at a time, as the PTX manual defines it. It does not model timing.
//
// It is stricter than a GPU, and exposes what one may let pass: a race on shared memory, an asynchronous copy
// that is never awaited, or an access just outside an allocation.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "gpu_emulator/memory.h"

namespace hone::ptx {

struct Counts {
  int64_t instructions = 0;     // Counted once for each warp.
  int64_t bank_conflicts = 0;   // Passes through shared memory beyond the fewest that an access could take.
  int64_t requested_bytes = 0;  // The bytes of global memory that lanes asked for.
  int64_t moved_bytes = 0;      // The bytes in the 32-byte sectors that each warp's access touches.
};

struct Entry;

struct Launch {
  const Entry* entry = nullptr;
  int64_t blocks = 0;
  int64_t threads = 0;
  size_t shared_bytes = 0;
  std::vector<uint64_t> parameters;
};

class Module {
 public:
  // Throws if the PTX has anything that the emulator does not support.
  Module(std::string_view text, GlobalMemory& memory);
  Module(const Module&) = delete;
  ~Module();

  const Entry* find(const std::string& name) const;  // Or null.

 private:
  GlobalMemory& memory_;
  std::map<std::string, uint64_t> symbols_;
  std::map<std::string, std::unique_ptr<Entry>> entries_;
};

size_t parameter_count(const Entry& entry);

// Throws on a fault, and names the instruction.
void run(const Launch& launch, GlobalMemory& memory, Counts& counts);

}  // namespace hone::ptx
