#include "gpu_emulator/memory.h"

#include "support/error.h"

namespace hone::ptx {
namespace {

constexpr uint64_t kGap = uint64_t{1} << 32;
constexpr std::byte kPoison{0xff};

[[noreturn]] void report_race(int thread, uint32_t address) {
  throw failure("thread " + std::to_string(thread) + " races with another for byte " +
                std::to_string(address) + " of shared memory");
}

}  // namespace

uint64_t GlobalMemory::allocate(size_t bytes) {
  const uint64_t address = next_;
  allocations_.emplace(address, std::vector(bytes, kPoison));
  next_ += (bytes / kGap + 2) * kGap;
  return address;
}

bool GlobalMemory::release(uint64_t address) {
  recent_ = {};
  return allocations_.erase(address) > 0;
}

void GlobalMemory::find(uint64_t address, size_t bytes) {
  auto found = allocations_.upper_bound(address);
  found = found == allocations_.begin() ? allocations_.end() : std::prev(found);
  if (found == allocations_.end() || address - found->first + bytes > found->second.size())
    throw failure("it reaches outside every allocation");
  start_ = found->first;
  recent_ = found->second;
}

void SharedMemory::reset(size_t bytes) {
  bytes_.assign(bytes, kPoison);
  words_.assign((bytes + 3) / 4, {});
}

std::span<SharedMemory::History> SharedMemory::histories(uint32_t address, size_t bytes) {
  if (address + bytes > bytes_.size()) throw failure("it reaches outside its shared memory");
  return {&words_[address / 4], (bytes + 3) / 4};
}

const std::byte* SharedMemory::read(uint32_t address, size_t bytes, int thread) {
  for (History& word : histories(address, bytes)) {
    if (word.written == epoch_ && word.writer != thread) report_race(thread, address);
    word.reader = word.read == epoch_ && word.reader != thread ? kSeveral : static_cast<int16_t>(thread);
    word.read = epoch_;
  }
  return &bytes_[address];
}

std::byte* SharedMemory::write(uint32_t address, size_t bytes, int thread) {
  for (History& word : histories(address, bytes)) {
    if ((word.written == epoch_ && word.writer != thread) || (word.read == epoch_ && word.reader != thread))
      report_race(thread, address);
    word.writer = static_cast<int16_t>(thread);
    word.written = epoch_;
  }
  return &bytes_[address];
}

}  // namespace hone::ptx
