// Inside this folder: decoded code, and the state that it changes.
#pragma once

#include <array>
#include <bit>
#include <functional>

#include "gpu_emulator/module.h"

namespace hone::ptx {

inline constexpr int kLanes = 32;
using Mask = uint32_t;  // Of lanes.

// Bits above a value's width are junk. A predicate is its lowest bit.
struct alignas(64) Register : std::array<uint64_t, kLanes> {};

// Registers by number. Constants and parameters have registers too.
using Slot = uint32_t;
inline constexpr Slot kSink = 0;
inline constexpr Slot kThread = 1;
inline constexpr Slot kBlock = 2;
inline constexpr Slot kFirstFreeSlot = 3;

// A cp.async on its way.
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
  std::array<int64_t, kLanes> committed{};  // Groups of copies.
  GlobalMemory* global = nullptr;
  SharedMemory* shared = nullptr;
  Counts* counts = nullptr;
  std::vector<std::byte> stacks;  // Of each lane, once one is used.

  Register& operator[](Slot slot) { return registers[slot]; }
};

using Effect = std::function<void(Warp&, Mask)>;

enum class Flow : uint8_t { onward, together, barrier, branch, exit };  // The second needs the whole warp.

struct Instruction {
  Flow flow = Flow::onward;
  Effect effect;
  Slot guard = kSink;  // None if so.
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
