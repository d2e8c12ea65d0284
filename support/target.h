// What the compiler knows about a kind of processor. It follows from the target's name alone, so
// that a plan gives the same code wherever it is built.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

enum class Architecture : uint8_t { x86_64, aarch64, hexagon, cuda };

// The operand types of the target's fastest 8-bit dot product.
enum class ByteDot : uint8_t {
  none,
  saturating,    // Unsigned by signed, but neighbouring products are summed in 16 bits.
  mixed,         // Unsigned by signed.
  unsigned_only  // Signed weights are stored plus 128, and the sums are corrected afterwards.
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
  bool has_float_vectors = true;  // If false, there are no vectors of 64-bit integers either.
  ByteDot byte_dot = ByteDot::none;
  bool has_byte_matrices = false;  // Instructions for Word::byte_matrices.
  bool has_bf16_dot = false;       // For Word::bfloats.
  bool has_bf16_matrices = false;  // For Word::bfloat_matrices.
  bool has_halves_dot = false;  // For Word::halves (int16 pairs), at twice the rate of float32 multiply-adds.
  bool has_float16_sums = false;       // For Word::float16s.
  bool has_tiles = false;              // AMX tile registers, as in compiler/loop/tiles.h.
  bool has_widening_multiply = false;  // From 16 bits to 32, lane by lane.
  bool has_partial_loads = false;      // A partial vector load is as fast as a full one.
  bool may_have_add_pipes = false;     // Some of the target's cores have float adders beside their FMA units.
  bool needs_aligned_words = false;
  bool fetches_blocks = false;   // One instruction prefetches a whole block of memory in the background.
  int halves_dot_registers = 0;  // Temporary registers that a Word::halves dot needs for its products.
  int64_t cache_line_bytes = 0;
  int64_t l1_bytes = 0;  // Cache sizes that every core of this target can be expected to have.
  int64_t l2_bytes = 0;

  // The rest are for GPUs, where a vector is what one thread loads or stores at once.
  int capability = 0;         // sm_86 is 86.
  int64_t block_bytes = 0;    // The shared memory that a block may have.
  int multiprocessors = 0;    // In the best-known GPU of this capability.
  bool has_arm_host = false;  // The host, which launches the kernels, is Arm64 and not x86-64.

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

// Whether `logged` and `now` can name the same processor: `logged` lacks only the features that earlier
// releases did not detect.
bool is_redetection(const std::string& logged, const std::string& now);

// "hexagon-v68" gives 68.
int hexagon_version(const Target& target);

// The latest target that a DSP of this version runs.
Target newest_hexagon_for(int version);

// The latest target for a GPU in this machine that has this capability, and `block_bytes` of shared memory
// for a block.
Target newest_cuda_for(int capability, int64_t block_bytes);

// The oldest CUDA whose driver takes the target's PTX. 11.8 is 11080.
int cuda_version_for(const Target& target);

// The prefix of every GPU's default device key.
inline constexpr std::string_view kGpuKey = "nvidia-";
inline constexpr const char* kGpuHasNoCosts =
    "an emulated GPU gives values and no costs, so this needs a real one; `hone run --emulate` checks the "
    "values";

std::vector<std::string> target_names();  // Without features.

// What every x86-64 processor runs.
Target baseline_x86_64();

// Where a library's own code runs: the target itself, unless that is a GPU.
Target host_of(const Target& target);

// The set of HoneCpuFeature that the target's code may use.
int64_t cpu_features_of(const Target& target);

// An emulated device's default key is this prefix followed by its target's name.
inline constexpr std::string_view kEmulatedKey = "emulated-";

// Most Snapdragons have this many big cores, and as many vector units on their DSP.
inline constexpr int kThreadsOfAPhone = 4;

inline constexpr int64_t kMaxThreads = 4096;

// What a schedule is chosen for.
struct Machine {
  Target target;
  int threads = 1;  // On a GPU, the number of multiprocessors.
};

}  // namespace hone
