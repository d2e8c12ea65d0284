// Memory between two pages that nothing may touch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace hone::runner {

class GuardedBuffer {
 public:
  GuardedBuffer() = default;
  // It ends as near to the upper guard as `alignment` allows. `label` names it in a crash, and must outlive
  // it.
  GuardedBuffer(int64_t bytes, int64_t alignment, const char* label);
  GuardedBuffer(GuardedBuffer&& other) noexcept { swap(other); }
  GuardedBuffer& operator=(GuardedBuffer&& other) noexcept;
  ~GuardedBuffer();

  std::byte* data() const { return data_; }
  std::span<std::byte> bytes() const { return {data_, size_}; }
  void make_read_only() const;

  // The slack between the guards and the buffer holds a pattern, which a stray write spoils.
  void mark_slack() const;
  bool slack_is_intact() const;

 private:
  void swap(GuardedBuffer& other) noexcept;

  std::byte* mapping_ = nullptr;
  size_t mapped_ = 0;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

// The label of the buffer whose pages or guards hold the address, or null. A signal handler may call it.
const char* buffer_at(const void* address, bool& is_inside);

}  // namespace hone::runner
