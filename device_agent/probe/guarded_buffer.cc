#include "device_agent/probe/guarded_buffer.h"

#include <algorithm>
#include <map>
#include <utility>

#include "support/error.h"

namespace hone {
namespace {

constexpr std::byte kCanary{0xa5};

struct Registered {
  Pointer end = 0;
  const char* label = nullptr;
};

// All live buffers, by the start of their usable pages. The map changes only while no kernel runs, so a
// signal handler may read it.
std::map<Pointer, Registered>& registry() {
  static std::map<Pointer, Registered> buffers;
  return buffers;
}

uint64_t round_up(uint64_t value, uint64_t multiple) { return (value + multiple - 1) / multiple * multiple; }

}  // namespace

GuardedBuffer::GuardedBuffer(Probe& probe, int64_t bytes, Placement placement, const char* label)
    : probe_(&probe), usable_bytes_(round_up(std::max<int64_t>(bytes, 1), PROBE_GUARD_BYTES)), size_(bytes) {
  usable_ = bytes < 0 ? 0 : probe.ask(PROBE_MAP, {usable_bytes_});
  if (usable_ == 0) throw NoRoom("the device has no memory for " + std::to_string(bytes) + " bytes");
  address_ = placement.at_start ? usable_ : usable_ + usable_bytes_ - round_up(size_, placement.alignment);
  registry()[usable_] = {usable_ + usable_bytes_, label};
}

GuardedBuffer& GuardedBuffer::operator=(GuardedBuffer&& other) noexcept {
  swap(other);
  return *this;
}

GuardedBuffer::~GuardedBuffer() {
  if (usable_ == 0) return;
  registry().erase(usable_);
  probe_->release(PROBE_UNMAP, {usable_, usable_bytes_});
}

void GuardedBuffer::swap(GuardedBuffer& other) noexcept {
  std::swap(probe_, other.probe_);
  std::swap(usable_, other.usable_);
  std::swap(usable_bytes_, other.usable_bytes_);
  std::swap(address_, other.address_);
  std::swap(size_, other.size_);
}

void GuardedBuffer::make_read_only() const { probe_->ask(PROBE_SEAL, {usable_, usable_bytes_}); }

// The regions before and after the buffer. They include the guards on a probe whose guards do not fault.
std::array<std::pair<Pointer, uint64_t>, 2> GuardedBuffer::slack() const {
  const uint64_t more = probe_->has(PROBE_HAS_GUARDS) ? 0 : PROBE_GUARD_BYTES;
  const Pointer end = address_ + size_;
  return {{{usable_ - more, address_ - usable_ + more}, {end, usable_ + usable_bytes_ + more - end}}};
}

void GuardedBuffer::poison() const {
  probe_->fill(address_, size_, std::byte{0xff});
  for (const auto& [start, bytes] : slack()) probe_->fill(start, bytes, kCanary);
}

bool GuardedBuffer::slack_is_intact() const {
  return std::ranges::all_of(slack(), [&](const auto& stretch) {
    return stretch.second == 0 ||
           probe_->ask(PROBE_HOLDS, {stretch.first, stretch.second, static_cast<uint64_t>(kCanary)}) != 0;
  });
}

const char* buffer_at(Pointer address, bool& is_inside) {
  for (const auto& [start, buffer] : registry()) {
    if (address + PROBE_GUARD_BYTES < start || address >= buffer.end + PROBE_GUARD_BYTES) continue;
    is_inside = address >= start && address < buffer.end;
    return buffer.label;
  }
  return nullptr;
}

}  // namespace hone
