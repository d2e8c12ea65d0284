#include "device_agent/runner/guarded_buffer.h"

#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "support/error.h"

namespace hone::runner {
namespace {

// A multiple of every page size, and longer than most rows.
constexpr size_t kGuardBytes = size_t{64} << 10;
constexpr std::byte kCanary{0xa5};

struct Registered {
  const std::byte* end = nullptr;
  const char* label = nullptr;
};

// By the start of the mapping. It changes only while no kernel runs.
std::map<const std::byte*, Registered>& registry() {
  static std::map<const std::byte*, Registered> buffers;
  return buffers;
}

size_t round_up(size_t value, size_t multiple) { return (value + multiple - 1) / multiple * multiple; }

}  // namespace

GuardedBuffer::GuardedBuffer(int64_t bytes, int64_t alignment, const char* label) : size_(bytes) {
  const size_t usable = round_up(size_, kGuardBytes);
  mapped_ = usable + 2 * kGuardBytes;
  void* mapping = mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    throw failure("the device has no memory for " + std::to_string(bytes) + " bytes");
  mapping_ = static_cast<std::byte*>(mapping);
  std::byte* const start = mapping_ + kGuardBytes;
  if (mprotect(start, usable, PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping_, mapped_);
    throw failure("the device has no memory for " + std::to_string(bytes) + " bytes");
  }
  data_ = start + usable - round_up(size_, alignment);
  mark_slack();
  registry()[mapping_] = {mapping_ + mapped_, label};
}

GuardedBuffer& GuardedBuffer::operator=(GuardedBuffer&& other) noexcept {
  swap(other);
  return *this;
}

GuardedBuffer::~GuardedBuffer() {
  if (mapping_ == nullptr) return;
  registry().erase(mapping_);
  munmap(mapping_, mapped_);
}

void GuardedBuffer::swap(GuardedBuffer& other) noexcept {
  std::swap(mapping_, other.mapping_);
  std::swap(mapped_, other.mapped_);
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
}

void GuardedBuffer::make_read_only() const {
  mprotect(mapping_ + kGuardBytes, mapped_ - 2 * kGuardBytes, PROT_READ);
}

void GuardedBuffer::mark_slack() const {
  std::fill(mapping_ + kGuardBytes, data_, kCanary);
  std::fill(data_ + size_, mapping_ + mapped_ - kGuardBytes, kCanary);
}

bool GuardedBuffer::slack_is_intact() const {
  const auto is_canary = [](std::byte value) { return value == kCanary; };
  return std::all_of(mapping_ + kGuardBytes, data_, is_canary) &&
         std::all_of(data_ + size_, mapping_ + mapped_ - kGuardBytes, is_canary);
}

const char* buffer_at(const void* address, bool& is_inside) {
  const auto* place = static_cast<const std::byte*>(address);
  for (const auto& [start, buffer] : registry()) {
    if (place < start || place >= buffer.end) continue;
    is_inside = place >= start + kGuardBytes && place < buffer.end - kGuardBytes;
    return buffer.label;
  }
  return nullptr;
}

}  // namespace hone::runner
