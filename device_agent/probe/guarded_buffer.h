// A probe's memory between two stretches that nothing may touch.
#pragma once

#include "device_agent/probe/probe.h"

namespace hone {

struct Placement {
  int64_t alignment = 1;
  bool at_start = false;  // It starts at the lower guard. Else it ends as near to the upper one as it can.
};

class GuardedBuffer {
 public:
  GuardedBuffer() = default;
  // `label` names it in a crash, and must outlive it.
  GuardedBuffer(Probe& probe, int64_t bytes, Placement placement, const char* label);
  GuardedBuffer(GuardedBuffer&& other) noexcept { swap(other); }
  GuardedBuffer& operator=(GuardedBuffer&& other) noexcept;
  ~GuardedBuffer();

  Pointer address() const { return address_; }
  int64_t size() const { return size_; }
  void make_read_only() const;

  // Fills it with what is NaN as a float. The slack around it gets a pattern, which a stray write spoils.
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
