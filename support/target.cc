#include "support/target.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "runtime/cpu.h"
#include "support/error.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr std::array kHexagonVersions{66, 68, 69, 73, 75, 79};

struct Gpu {
  int capability;
  int64_t block_kilobytes;
  int multiprocessors;
  bool is_only_with_arm = false;
};

constexpr auto kGpus = std::to_array<Gpu>({{75, 64, 40},
                                           {80, 163, 108},
                                           {86, 99, 82},
                                           {87, 163, 16, true},
                                           {89, 99, 128},
                                           {90, 227, 132},
                                           {100, 227, 148},
                                           {103, 227, 160},
                                           {110, 227, 20, true},
                                           {120, 99, 170},
                                           {121, 99, 48, true}});

Target x86_64_v3() {
  return {.name = "x86-64-v3",
          .architecture = Architecture::x86_64,
          .triple = "x86_64-unknown-linux-gnu",
          .cpu = "x86-64-v3",
          .vector_bytes = 32,
          .vector_registers = 16,
          .has_mask_registers = false,
          .byte_dot = ByteDot::saturating,
          .has_halves_dot = true,
          .has_partial_loads = true,
          .may_have_add_pipes = true,
          .halves_dot_registers = 1,
          .cache_line_bytes = 64,
          .l1_bytes = int64_t{32} << 10,
          .l2_bytes = int64_t{256} << 10};
}

Target x86_64_v4() {
  Target target = x86_64_v3();
  target.name = target.cpu = "x86-64-v4";
  target.vector_bytes = 64;
  target.vector_registers = 32;
  target.has_mask_registers = true;
  target.l2_bytes = int64_t{1} << 20;
  return target;
}

Target aarch64(const std::string& name, const char* triple) {
  return {.name = name,
          .architecture = Architecture::aarch64,
          .triple = triple,
          .cpu = "generic",
          .vector_bytes = 16,
          .vector_registers = 32,
          .has_widening_multiply = true,
          .halves_dot_registers = 2,
          .cache_line_bytes = 64,
          .l1_bytes = int64_t{32} << 10,
          .l2_bytes = int64_t{256} << 10};
}

// HVX loads and stores bypass the L1 cache, which only the scalar unit uses.
Target hexagon(const std::string& name) {
  return {.name = name,
          .architecture = Architecture::hexagon,
          .triple = "hexagon-unknown-linux-musl",
          .cpu = "hexagon" + name.substr(name.find('-') + 1),
          .vector_bytes = 128,
          .vector_registers = 32,
          .has_float_vectors = false,
          .byte_dot = ByteDot::unsigned_only,
          .needs_aligned_words = true,
          .fetches_blocks = true,
          .halves_dot_registers = 1,
          .cache_line_bytes = 128,
          .l1_bytes = int64_t{16} << 10,
          .l2_bytes = int64_t{512} << 10};
}

// The driver compiles PTX for the installed GPU, so the PTX targets the oldest GPU that has the same
// instructions.
Target cuda(const Gpu& gpu) {
  return {.name = "cuda-sm" + std::to_string(gpu.capability),
          .architecture = Architecture::cuda,
          .triple = "nvptx64-nvidia-cuda",
          .cpu = gpu.capability >= 90   ? "sm_90"
                 : gpu.capability >= 80 ? "sm_80"
                                        : "sm_75",
          .vector_bytes = 16,
          .has_mask_registers = true,
          .byte_dot = ByteDot::mixed,
          .capability = gpu.capability,
          .block_bytes = gpu.block_kilobytes << 10,
          .multiprocessors = gpu.multiprocessors,
          .has_arm_host = gpu.is_only_with_arm};
}

std::string plus(int64_t found, int64_t bit, const std::string& name) {
  return (found & bit) != 0 ? "+" + name : "";
}

std::string host_level() {
  int64_t found = hone_cpu_features();
  if ((found & HONE_CPU_AMX) != 0 && !hone_allow_tiles()) found -= HONE_CPU_AMX;
  if ((found & HONE_CPU_AARCH64) != 0) return "aarch64-linux" + arm64_features(found);
  if ((found & HONE_CPU_X86_64_V4) != 0) {
    return "x86-64-v4" + plus(found, HONE_CPU_AMX, "amx") + plus(found, HONE_CPU_AVX512_BF16, "bf16") +
           plus(found, HONE_CPU_AVX512_VNNI, "vnni");
  }
  if ((found & HONE_CPU_X86_64_V3) != 0) return "x86-64-v3" + plus(found, HONE_CPU_AVX_VNNI, "vnni");
  throw bad_input("this processor lacks AVX2 and FMA, which hone's code needs; name another with --target");
}

Target level_named(const std::string& name) {
  if (name == "x86-64-v3") return x86_64_v3();
  if (name == "x86-64-v4") return x86_64_v4();
  if (name == "aarch64-linux") return aarch64(name, "aarch64-unknown-linux-gnu");
  if (name == "aarch64-android") return aarch64(name, "aarch64-unknown-linux-android29");
  for (const int version : kHexagonVersions) {
    if (name == "hexagon-v" + std::to_string(version)) return hexagon(name);
  }
  for (const Gpu& gpu : kGpus) {
    if (name == cuda(gpu).name) return cuda(gpu);
  }
  throw bad_input("unknown target '" + name + "'" + suggestion_for(name, target_names()) +
                  "; the targets are " + list_in_words(target_names(), SIZE_MAX));
}

std::vector<std::string> features_of_level(const Target& target) {
  if (target.is_hexagon()) return {};
  if (target.is_gpu()) return {"arm64"};
  if (target.architecture == Architecture::aarch64) return {"bf16", "dotprod", "fp16", "i8mm"};
  return target.has_mask_registers ? std::vector<std::string>{"amx", "bf16", "vnni"}
                                   : std::vector<std::string>{"vnni"};
}

void add_feature(Target& target, const std::string& feature) {
  const std::vector<std::string> known = features_of_level(target);
  if (std::ranges::find(known, feature) == known.end()) {
    throw bad_input("the target " + target.name + " has no feature '" + feature + "'" +
                    suggestion_for(feature, known) + "; it takes " +
                    (known.empty() ? "none" : list_in_words(known)));
  }
  if (target.has(feature) || target.has_arm_host) return;
  target.features.push_back(feature);
  if (feature == "arm64") target.has_arm_host = true;
  if (feature == "amx") {
    target.has_tiles = true;
    add_feature(target, "bf16");
    add_feature(target, "vnni");
  }
  if (feature == "bf16") {
    target.has_bf16_dot = true;
    target.has_bf16_matrices = target.architecture == Architecture::aarch64;
  }
  if (feature == "fp16") target.has_float16_sums = true;
  if (feature == "vnni") {
    target.byte_dot = ByteDot::mixed;
    target.halves_dot_registers = 0;
  }
  if (feature == "dotprod" && !target.has("i8mm")) target.byte_dot = ByteDot::unsigned_only;
  if (feature == "i8mm") {
    target.byte_dot = ByteDot::mixed;
    target.has_byte_matrices = true;
    add_feature(target, "dotprod");
  }
}

}  // namespace

bool Target::has(std::string_view feature) const { return std::ranges::count(features, feature) > 0; }

std::string arm64_features(int64_t found) {
  return plus(found, HONE_CPU_ARM_BF16, "bf16") + plus(found, HONE_CPU_DOTPROD, "dotprod") +
         plus(found, HONE_CPU_ARM_FP16, "fp16") + plus(found, HONE_CPU_I8MM, "i8mm");
}

bool is_redetection(const std::string& logged, const std::string& now) {
  return logged == (now.starts_with("aarch64") ? replace_all(replace_all(now, "+bf16", ""), "+fp16", "")
                                               : replace_all(now, "+amx", ""));
}

int hexagon_version(const Target& target) { return std::stoi(target.name.substr(target.name.find('v') + 1)); }

Target newest_hexagon_for(int version) {
  const auto* later = std::ranges::upper_bound(kHexagonVersions, version);
  if (later == kHexagonVersions.begin())
    throw bad_input("the DSP is a Hexagon v" + std::to_string(version) + ", and hone needs v66 or later");
  return hexagon("hexagon-v" + std::to_string(later[-1]));
}

Target newest_cuda_for(int capability, int64_t block_bytes) {
  const bool is_arm = (hone_cpu_features() & HONE_CPU_AARCH64) != 0;
  for (const Gpu& gpu : kGpus | std::views::reverse) {
    if (gpu.capability <= capability && cuda(gpu).block_bytes <= block_bytes &&
        (is_arm || !gpu.is_only_with_arm))
      return parse_target(cuda(gpu).name + (is_arm ? "+arm64" : ""));
  }
  throw bad_input("the GPU is an sm_" + std::to_string(capability) + ", and hone needs sm_75 or later");
}

int cuda_version_for(const Target& target) { return target.capability >= 90 ? 11080 : 11040; }

std::vector<std::string> target_names() {
  std::vector<std::string> names{"host", "x86-64-v3", "x86-64-v4", "aarch64-linux", "aarch64-android"};
  for (const int version : kHexagonVersions) names.push_back("hexagon-v" + std::to_string(version));
  for (const Gpu& gpu : kGpus) names.push_back(cuda(gpu).name);
  return names;
}

Target baseline_x86_64() {
  Target target = x86_64_v3();
  target.name = target.cpu = "x86-64";
  target.vector_bytes = 16;
  return target;
}

Target host_of(const Target& target) {
  if (!target.is_gpu()) return target;
  return target.has_arm_host ? level_named("aarch64-linux") : baseline_x86_64();
}

Target parse_target(std::string_view name) {
  size_t plus = name.find('+');
  const std::string level(name.substr(0, plus));
  if (level == "host") return parse_target(host_level() + std::string(name.substr(level.size())));

  Target target = level_named(level);
  while (plus != std::string_view::npos) {
    const size_t start = plus + 1;
    plus = name.find('+', start);
    add_feature(target, std::string(name.substr(start, plus - start)));
  }
  std::ranges::sort(target.features);
  for (const std::string& feature : target.features) target.name += "+" + feature;
  return target;
}

int64_t cpu_features_of(const Target& target) {
  if (target.is_hexagon() || target.is_gpu()) return 0;
  if (target.architecture == Architecture::aarch64) {
    return HONE_CPU_AARCH64 | (target.has("dotprod") ? HONE_CPU_DOTPROD : 0) |
           (target.has("i8mm") ? HONE_CPU_I8MM : 0) | (target.has("bf16") ? HONE_CPU_ARM_BF16 : 0) |
           (target.has("fp16") ? HONE_CPU_ARM_FP16 : 0);
  }
  const bool wide = target.cpu == "x86-64-v4";
  const int64_t vnni = wide ? HONE_CPU_AVX512_VNNI : HONE_CPU_AVX_VNNI;
  return (wide ? HONE_CPU_X86_64_V4 : HONE_CPU_X86_64_V3) | (target.has("vnni") ? vnni : 0) |
         (target.has("bf16") ? HONE_CPU_AVX512_BF16 : 0) | (target.has("amx") ? HONE_CPU_AMX : 0);
}

bool runs_on(const Target& wanted, const Target& available) {
  if (wanted.triple != available.triple || wanted.vector_bytes > available.vector_bytes) return false;
  if (wanted.is_hexagon()) return hexagon_version(wanted) <= hexagon_version(available);
  if (wanted.is_gpu())
    return wanted.capability <= available.capability && wanted.block_bytes <= available.block_bytes &&
           wanted.has_arm_host == available.has_arm_host;
  // A feature's name means different instructions at each level: AVX-512 VNNI does not imply AVX-VNNI.
  if (wanted.cpu != available.cpu) return wanted.features.empty();
  return std::ranges::includes(available.features, wanted.features);
}

}  // namespace hone
