// A GPU's global and shared memory. An access throws if a GPU would fault on it, or if its result is
// undefined.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace hone::ptx {

// Its addresses are never valid host addresses. Fresh allocations are filled with bytes that are NaN as
// floats.
class GlobalMemory {
 public:
  uint64_t allocate(size_t bytes);
  bool release(uint64_t address);  // False if no allocation starts there.

  std::byte* at(uint64_t address, size_t bytes) {
    if (address - start_ >= recent_.size() || bytes > recent_.size() - (address - start_))
      find(address, bytes);
    return recent_.data() + (address - start_);
  }

 private:
  void find(uint64_t address, size_t bytes);

  std::map<uint64_t, std::vector<std::byte>> allocations_;
  uint64_t next_ = uint64_t{1} << 60;
  uint64_t start_ = 0;  // Of the allocation that was last used.
  std::span<std::byte> recent_;
};

// One block's shared memory, with race detection. Between two barriers (an epoch), a 32-bit word that one
// thread writes may not be read or written by another.
class SharedMemory {
 public:
  void reset(size_t bytes);
  void pass_barrier() { ++epoch_; }

  const std::byte* read(uint32_t address, size_t bytes, int thread);
  std::byte* write(uint32_t address, size_t bytes, int thread);

 private:
  static constexpr int16_t kSeveral = -1;

  struct History {
    int32_t written = 0;  // The epochs of the last write and of the last read.
    int32_t read = 0;
    int16_t writer = 0;
    int16_t reader = 0;
  };

  std::span<History> histories(uint32_t address, size_t bytes);

  std::vector<std::byte> bytes_;
  std::vector<History> words_;
  int32_t epoch_ = 1;
};

}  // namespace hone::ptx
