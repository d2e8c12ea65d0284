// Inside this folder: decoded code, and the state that it changes.
#pragma once

#include <array>
#include <bit>
#include <functional>

#include "gpu_emulator/module.h"

namespace hone::ptx {

inline constexpr int kLanes = 32;
using Mask = uint32_t;  // Of lanes.

// A register's value in each lane. Bits above the value's width are undefined. A predicate is the lowest bit.
struct alignas(64) Register : std::array<uint64_t, kLanes> {};

// A register's index. Constants and parameters get registers too.
using Slot = uint32_t;
inline constexpr Slot kSink = 0;
inline constexpr Slot kThread = 1;
inline constexpr Slot kBlock = 2;
inline constexpr Slot kFirstFreeSlot = 3;

// A cp.async that has started and has not been awaited.
struct Copy {
  uint32_t to = 0;
  size_t bytes = 0;
  std::array<std::byte, 16> contents{};
  int thread = 0;
  int64_t group = 0;
};

struct Warp {
  std::vector<Register> registers;
  int first_thread = 0;
  std::vector<Copy> copies;
  std::array<int64_t, kLanes> committed{};  // How many cp.async groups each lane has committed.
  GlobalMemory* global = nullptr;
  SharedMemory* shared = nullptr;
  Counts* counts = nullptr;
  std::vector<std::byte> stacks;  // Every lane's local memory, allocated on first use.

  Register& operator[](Slot slot) { return registers[slot]; }
};

using Effect = std::function<void(Warp&, Mask)>;

// `together` and `barrier` need all of the warp's lanes.
enum class Flow : uint8_t { onward, together, barrier, branch, exit };

struct Instruction {
  Flow flow = Flow::onward;
  Effect effect;
  Slot guard = kSink;  // The guard predicate, or kSink for none.
  bool is_negated = false;
  size_t target = 0;
  std::string text;
};

struct Entry {
  std::vector<Instruction> instructions;
  Slot slots = kFirstFreeSlot;
  std::vector<Slot> parameters;
  std::vector<std::pair<Slot, uint64_t>> constants;
  int64_t most_threads = 0;
};

template <typename Body>
void for_each_lane(Mask mask, const Body& body) {
  for (; mask != 0; mask &= mask - 1) body(std::countr_zero(mask));
}

inline void assign(Register& to, const Register& from, Mask mask) {
  if (mask == ~Mask{0}) {
    to = from;
  } else {
    for_each_lane(mask, [&](int lane) { to[lane] = from[lane]; });
  }
}

}  // namespace hone::ptx
