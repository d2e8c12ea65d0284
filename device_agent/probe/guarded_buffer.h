// A buffer in a probe's memory, between two guard regions that catch out-of-bounds accesses.
#pragma once

#include "device_agent/probe/probe.h"

namespace hone {

struct Placement {
  int64_t alignment = 1;
  bool at_start = false;  // Start at the lower guard. Otherwise end as close to the upper one as possible.
};

class GuardedBuffer {
 public:
  GuardedBuffer() = default;
  // `label` names the buffer in a crash report, and must outlive the buffer.
  GuardedBuffer(Probe& probe, int64_t bytes, Placement placement, const char* label);
  GuardedBuffer(GuardedBuffer&& other) noexcept { swap(other); }
  GuardedBuffer& operator=(GuardedBuffer&& other) noexcept;
  ~GuardedBuffer();

  Pointer address() const { return address_; }
  int64_t size() const { return size_; }
  void make_read_only() const;

  // Fills the buffer with bytes that are NaN as floats. The slack between the buffer and its guards gets a
  // canary pattern, which reveals a stray write.
  void poison() const;
  bool slack_is_intact() const;

 private:
  void swap(GuardedBuffer& other) noexcept;
  std::array<std::pair<Pointer, uint64_t>, 2> slack() const;

  Probe* probe_ = nullptr;
  Pointer usable_ = 0;
  uint64_t usable_bytes_ = 0;
  Pointer address_ = 0;
  int64_t size_ = 0;
};

// The label of the buffer whose pages or guards hold the address, or null. A signal handler may call it.
const char* buffer_at(Pointer address, bool& is_inside);

}  // namespace hone
