#include "support/target.h"

#include <algorithm>
#include <array>

#include "runtime/cpu.h"
#include "support/error.h"

namespace hone {
namespace {

constexpr std::array<std::string_view, 3> kUnsupportedFamilies{"aarch64-", "hexagon-", "cuda-"};
constexpr const char* kChoices = "the targets are host, x86-64-v3 and x86-64-v4";

Target x86_64_v3() {
  return {.name = "x86-64-v3",
          .architecture = Architecture::x86_64,
          .triple = "x86_64-unknown-linux-gnu",
          .cpu = "x86-64-v3",
          .vector_bytes = 32,
          .vector_registers = 16,
          .has_mask_registers = false,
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

std::string host_level() {
  const int64_t found = hone_cpu_features();
  if ((found & HONE_CPU_X86_64_V4) != 0) {
    return std::string("x86-64-v4") + ((found & HONE_CPU_AVX512_BF16) != 0 ? "+bf16" : "") +
           ((found & HONE_CPU_AVX512_VNNI) != 0 ? "+vnni" : "");
  }
  if ((found & HONE_CPU_X86_64_V3) != 0) {
    return std::string("x86-64-v3") + ((found & HONE_CPU_AVX_VNNI) != 0 ? "+vnni" : "");
  }
  throw bad_input("this processor lacks AVX2 and FMA, which hone's code needs; name another with --target");
}

Target level_named(const std::string& name) {
  if (name == "x86-64-v3") return x86_64_v3();
  if (name == "x86-64-v4") return x86_64_v4();
  const bool known = std::ranges::any_of(kUnsupportedFamilies,
                                         [&](std::string_view family) { return name.starts_with(family); });
  throw bad_input(
      (known ? "the target '" + name + "' is not supported yet; " : "unknown target '" + name + "'; ") +
      kChoices);
}

void add_feature(Target& target, const std::string& feature) {
  const bool wide = target.has_mask_registers;
  if (feature != "vnni" && (feature != "bf16" || !wide)) {
    throw bad_input("the target " + target.cpu + " has no feature '" + feature + "'; it takes " +
                    (wide ? "bf16 and vnni" : "vnni"));
  }
  (feature == "vnni" ? target.has_byte_dot : target.has_bf16_dot) = true;
  if (std::ranges::find(target.features, feature) == target.features.end())
    target.features.push_back(feature);
}

}  // namespace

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
  const bool wide = target.cpu == "x86-64-v4";
  int64_t needed = wide ? HONE_CPU_X86_64_V4 : HONE_CPU_X86_64_V3;
  for (const std::string& feature : target.features)
    needed |= feature == "bf16" ? HONE_CPU_AVX512_BF16 : wide ? HONE_CPU_AVX512_VNNI : HONE_CPU_AVX_VNNI;
  return needed;
}

bool runs_on(const Target& wanted, const Target& available) {
  if (wanted.architecture != available.architecture || wanted.vector_bytes > available.vector_bytes)
    return false;
  // A feature names other instructions at each level: AVX-512's VNNI does not imply AVX's.
  if (wanted.cpu != available.cpu) return wanted.features.empty();
  return std::ranges::includes(available.features, wanted.features);
}

}  // namespace hone
