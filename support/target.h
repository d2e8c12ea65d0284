// What the compiler knows about a kind of processor. It follows from the target's name alone, so
// that a plan gives the same code wherever it is built.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

enum class Architecture : uint8_t { x86_64, aarch64, hexagon, cuda };

// Which bytes its quickest dot products multiply.
enum class ByteDot : uint8_t {
  none,
  saturating,    // Unsigned by signed, but neighbouring products are summed in 16 bits.
  mixed,         // Unsigned by signed.
  unsigned_only  // So signed weights are raised by 128, and the surplus is taken off.
};

struct Target {
  std::string name;  // Canonical, and never "host": "x86-64-v4+bf16+vnni".
  Architecture architecture = Architecture::x86_64;
  std::string triple;
  std::string cpu;                    // LLVM's name.
  std::vector<std::string> features;  // What follows each plus in the name, sorted.
  int vector_bytes = 0;
  int vector_registers = 0;
  bool has_mask_registers = false;
  bool has_float_vectors = true;  // Without them, 64-bit integers have none either.
  ByteDot byte_dot = ByteDot::none;
  bool has_byte_matrices = false;      // Instructions for Word::byte_matrices.
  bool has_bf16_dot = false;           // For Word::bfloats.
  bool has_bf16_matrices = false;      // For Word::bfloat_matrices.
  bool has_halves_dot = false;         // For Word::halves, at twice the products of a float32 multiply-add.
  bool has_float16_sums = false;       // For Word::float16s.
  bool has_tiles = false;              // AMX's, as in compiler/loop/tiles.h.
  bool has_widening_multiply = false;  // From 16 bits to 32, lane by lane.
  bool has_partial_loads = false;      // Part of a vector loads as quickly as all of it.
  bool may_have_add_pipes = false;     // Some such cores add floats while their multipliers are all busy.
  bool needs_aligned_words = false;
  bool fetches_blocks = false;   // One instruction fetches a whole stretch of memory, in the background.
  int halves_dot_registers = 0;  // That the products of Word::halves pass through before they are added.
  int64_t cache_line_bytes = 0;
  int64_t l1_bytes = 0;  // What every such core can be expected to have.
  int64_t l2_bytes = 0;

  // Of a GPU, whose vectors are what one thread moves at once.
  int capability = 0;         // sm_86 is 86.
  int64_t block_bytes = 0;    // The shared memory that a block may have.
  int multiprocessors = 0;    // Of its best-known model.
  bool has_arm_host = false;  // Else the processor that launches its kernels is an x86-64.

  bool has(std::string_view feature) const;
  bool is_android() const { return name.starts_with("aarch64-android"); }
  bool is_hexagon() const { return architecture == Architecture::hexagon; }
  bool is_gpu() const { return architecture == Architecture::cuda; }
  int64_t address_bytes() const { return is_hexagon() ? 4 : 8; }
};

// Resolves "host". An unknown target or feature is bad input.
Target parse_target(std::string_view name);

// Whether code for `wanted` runs on a processor that is `available`.
bool runs_on(const Target& wanted, const Target& available);

// The features that follow an Arm64 target's name, for a set of HoneCpuFeature: "+dotprod+fp16".
std::string arm64_features(int64_t found);

// Whether `now` is what hone finds on a processor in which an earlier release found `logged`.
bool is_redetection(const std::string& logged, const std::string& now);

// "hexagon-v68" gives 68.
int hexagon_version(const Target& target);

// The latest target that a DSP of this version runs.
Target newest_hexagon_for(int version);

// The latest target for a GPU in this machine that has this capability, and so much shared memory for a
// block.
Target newest_cuda_for(int capability, int64_t block_bytes);

// The oldest CUDA whose driver takes the target's PTX. 11.8 is 11080.
int cuda_version_for(const Target& target);

// How the default key of every GPU starts.
inline constexpr std::string_view kGpuKey = "nvidia-";
inline constexpr const char* kGpuHasNoCosts =
    "an emulated GPU gives values and no costs, so this needs a real one; `hone run --emulate` checks the "
    "values";

std::vector<std::string> target_names();  // Without features.

// What every x86-64 processor runs.
Target baseline_x86_64();

// Where a library's own code runs: the target itself, unless that is a GPU.
Target host_of(const Target& target);

// The set of HoneCpuFeature that its code may use.
int64_t cpu_features_of(const Target& target);

// An emulated device's key is this and its target, unless it is given another.
inline constexpr std::string_view kEmulatedKey = "emulated-";

// Most Snapdragons have so many big cores, and as many vector units on their DSP.
inline constexpr int kThreadsOfAPhone = 4;

inline constexpr int64_t kMaxThreads = 4096;

// What a schedule is chosen for.
struct Machine {
  Target target;
  int threads = 1;  // A GPU's multiprocessors.
};

}  // namespace hone
