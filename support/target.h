// What the compiler knows about a kind of processor. It follows from the target's name alone, so
// that a plan gives the same code wherever it is built.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

enum class Architecture : uint8_t { x86_64 };

struct Target {
  std::string name;  // Canonical, and never "host": "x86-64-v4+bf16+vnni".
  Architecture architecture = Architecture::x86_64;
  std::string triple;
  std::string cpu;                    // LLVM's name.
  std::vector<std::string> features;  // What follows each plus in the name, sorted.
  int vector_bytes = 0;
  int vector_registers = 0;
  bool has_mask_registers = false;
  bool has_byte_dot = false;  // Instructions for Word::bytes, and for Word::bfloats.
  bool has_bf16_dot = false;
  int64_t cache_line_bytes = 0;
  int64_t l1_bytes = 0;  // What every such core can be expected to have.
  int64_t l2_bytes = 0;
};

// Resolves "host". An unknown target or feature is bad input.
Target parse_target(std::string_view name);

// Whether code for `wanted` runs on a processor that is `available`.
bool runs_on(const Target& wanted, const Target& available);

// The set of HoneCpuFeature that its code may use.
int64_t cpu_features_of(const Target& target);

inline constexpr int64_t kMaxThreads = 4096;

// What a schedule is chosen for.
struct Machine {
  Target target;
  int threads = 1;
};

}  // namespace hone
