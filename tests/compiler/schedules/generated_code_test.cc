// The code that a schedule stands for: no two give the same, and it changes only with kCodegenVersion.
#include <gmock/gmock.h>

#include <map>

#include "compiler/library/compilation.h"
#include "compiler/passes/passes.h"
#include "compiler/schedules/family.h"
#include "compiler/tasks/program.h"
#include "support/hash.h"
#include "tests/compiler/schedules/cases.h"

namespace hone::test {
namespace {

using Maker = Graph (*)(Dice&);

Program program_of(Maker make, int64_t seed, const Target& target) {
  Dice dice(seed);
  Graph graph = make(dice);
  remove_dead_nodes(graph);
  return partition(graph, target);
}

std::string text_of(const Kernel& kernel) {
  std::string text = std::to_string(kernel.max_parts) + (kernel.wants_vtcm ? " vtcm" : "");
  for (const loop::Function& phase : kernel.phases) {
    text += to_string(phase) + testing::PrintToString(phase.likely_aligned_operands);
    if (phase.grid)
      text += testing::PrintToString(std::pair(phase.grid->threads, phase.grid->resident_blocks));
  }
  for (const auto& [operand, packing] : kernel.packings) text += to_string(packing);
  return text;
}

// All of a small space. Of a large one, the default and a random schedule, each with its neighbours.
std::vector<Schedule> sample_of(const Space& space, Dice& dice) {
  constexpr double kSmall = 48;
  std::vector<Schedule> sample;
  if (space.size() <= kSmall) {
    for (std::optional next = space.first(); next; next = space.next(*next)) sample.push_back(*next);
    return sample;
  }
  for (const Schedule& centre : {space.defaults(), random_schedule(space, dice)}) {
    sample.push_back(centre);
    std::ranges::copy(space.neighbours(centre), std::back_inserter(sample));
  }
  return sample;
}

struct Case {
  const char* name;
  Maker make;
  const char* target;
};

void PrintTo(const Case& it, std::ostream* stream) { *stream << it.name; }

const std::vector<Case> kCases{{"matmul", random_matmul, "x86-64-v3"},
                               {"conv", random_conv, "x86-64-v4"},
                               {"winograd", random_winograd, "x86-64-v4"},
                               {"attention", random_attention, "x86-64-v3"},
                               {"block", random_block, "x86-64-v4"},
                               {"swappable", random_swappable, "x86-64-v3"},
                               {"window", random_window, "aarch64-linux"},
                               {"plane", random_planes, "x86-64-v3"},
                               {"row", random_rows, "x86-64-v4"},
                               {"movement", random_movement, "x86-64-v3"},
                               {"integer_matmul", random_integer_matmul, "x86-64-v4+vnni"},
                               {"integer_conv", random_integer_conv, "aarch64-linux+i8mm"},
                               {"integer_winograd", random_integer_winograd, "x86-64-v3"},
                               {"bfloat16", random_bfloat16, "x86-64-v4+bf16"},
                               {"tiles", random_integer_matmul, "x86-64-v4+amx"},
                               {"int8_blocks", random_int8_blocks, "x86-64-v4+vnni"},
                               {"dsp_matmul", random_integer_matmul, "hexagon-v68"},
                               {"dsp_pad", random_pad, "hexagon-v66"},
                               {"gpu_matmul", random_float16, "cuda-sm80"},
                               {"gpu_integer_matmul", random_integer_matmul, "cuda-sm90"},
                               {"gpu_row", random_rows, "cuda-sm75"},
                               {"gpu_attention", random_gpu_attention, "cuda-sm80"},
                               {"gpu_movement", random_movement, "cuda-sm80"}};

const std::vector<Case> kMoreCases{{"pad", random_pad, "x86-64-v4"},
                                   {"dense", random_dense, "x86-64-v3"},
                                   {"large_dense", random_large_dense, "x86-64-v4"},
                                   {"strided_winograd", random_strided_winograd, "x86-64-v3"},
                                   {"small_bytes", random_small_bytes, "x86-64-v3"},
                                   {"bfloat16_tiles", random_bfloat16_product, "x86-64-v4+amx"},
                                   {"bfloat16_matrices", random_bfloat16_product, "aarch64-linux+bf16"},
                                   {"float16_sums", random_float16_sums, "aarch64-linux+fp16"},
                                   {"float16_weights", random_float16_weights, "x86-64-v3"},
                                   {"int16", random_int16_rows, "x86-64-v3"},
                                   {"block_weights", random_block_weights, "x86-64-v3"},
                                   {"cached_attention", random_cached_attention, "x86-64-v3"},
                                   {"wide_window", random_window, "x86-64-v4"},
                                   {"integer_window", random_integer_window, "aarch64-linux"},
                                   {"dsp_window", random_integer_window, "hexagon-v68"},
                                   {"dsp_movement", random_movement, "hexagon-v66"},
                                   {"gpu_conv", random_conv, "cuda-sm75"},
                                   {"gpu_window", random_window, "cuda-sm90"},
                                   {"gpu_bfloat16", random_gpu_bfloat16, "cuda-sm80"},
                                   {"gpu_long_rows", random_long_rows, "cuda-sm80"}};

class Schedules : public testing::TestWithParam<Case> {};

TEST_P(Schedules, NoTwoGiveTheSameCode) {
  constexpr int64_t kSeeds = 8;
  const Machine machine{parse_target(GetParam().target), 2};
  Dice dice(0);
  for (int64_t seed = 0; seed < kSeeds; ++seed) {
    for (const Task& task : program_of(GetParam().make, seed, machine.target).tasks) {
      if (!task.fused_stages.empty()) continue;
      std::map<std::string, Schedule> by_code;
      for (const Schedule& schedule : sample_of(space_of(task, machine), dice)) {
        const Schedule& first =
            by_code.emplace(text_of(lower(task, machine, schedule)), schedule).first->second;
        ASSERT_EQ(to_json(first), to_json(schedule)) << "seed " << seed << ", " << task.key;
      }
    }
  }
}

std::string name_of_case(const testing::TestParamInfo<Case>& test) { return test.param.name; }

INSTANTIATE_TEST_SUITE_P(Families, Schedules, testing::ValuesIn(kCases), name_of_case);
INSTANTIATE_TEST_SUITE_P(MoreFamilies, Schedules, testing::ValuesIn(kMoreCases), name_of_case);

TEST(Targets, UseTheirOwnInstructions) {
  const auto assembly = [](Maker make, const char* name) {
    const Target target = parse_target(name);
    std::string text;
    for (int64_t seed = 0; seed < 3; ++seed)
      text += Compilation(program_of(make, seed, target), {target}).list({}, Listing::assembly, "");
    return text;
  };
  using testing::HasSubstr;
  EXPECT_THAT(assembly(random_matmul, "x86-64-v3"), AllOf(HasSubstr("ymm"), Not(HasSubstr("zmm"))));
  EXPECT_THAT(assembly(random_matmul, "x86-64-v4"), HasSubstr("zmm"));
  EXPECT_THAT(assembly(random_integer_matmul, "x86-64-v4"), Not(HasSubstr("vpdp")));
  EXPECT_THAT(assembly(random_integer_matmul, "x86-64-v4+vnni"), HasSubstr("vpdp"));
  EXPECT_THAT(assembly(random_integer_matmul, "x86-64-v3+vnni"), HasSubstr("{vex}"));
  EXPECT_THAT(assembly(random_int8_rows, "x86-64-v4+amx"),
              AllOf(HasSubstr("ldtilecfg"), HasSubstr("tdpbusd"), HasSubstr("tilerelease")));
  EXPECT_THAT(assembly(random_bfloat16_product, "x86-64-v4+amx"), HasSubstr("tdpbf16ps"));
  EXPECT_THAT(assembly(random_block_weights, "x86-64-v4+vnni"), HasSubstr("vpdpbusd"));
  EXPECT_THAT(assembly(random_block_weights, "aarch64-linux+dotprod"), HasSubstr("sdot"));
  EXPECT_THAT(assembly(random_block_weights, "aarch64-linux+i8mm"), HasSubstr("smmla"));
  EXPECT_THAT(assembly(random_bfloat16_path, "aarch64-linux+bf16"), HasSubstr("bfmmla"));
  EXPECT_THAT(assembly(random_float16_sums, "aarch64-linux+fp16"),
              testing::ContainsRegex("fmla\\s+v[0-9]+\\.8h"));
}

// Constants that are fitted with the host's libm may differ in their last bits, so digits in hexadecimal go.
std::string without_floats(std::string text) {
  constexpr size_t kDigits = 16;
  for (size_t at = text.find(" 0x"); at != std::string::npos; at = text.find(" 0x", at + 1))
    text.replace(at + 3, kDigits, kDigits, '0');
  return text;
}

// The log trusts a cost for as long as the version stays. So when this fails, raise the version, and put it
// here with the new fingerprint. Only a change to the cases themselves keeps the version.
TEST(CodegenVersion, RisesWhenGeneratedCodeChanges) {
  if (HONE_LLVM != 22) GTEST_SKIP() << "the fingerprint is of LLVM 22's code";
  std::string code;
  for (const Case& it : kCases) {
    const Target target = parse_target(it.target);
    for (int64_t seed = 0; seed < 2; ++seed)
      code += Compilation(program_of(it.make, seed, target), {target, 2}).list({}, Listing::llvm_ir, "");
  }
  EXPECT_EQ(std::to_string(kCodegenVersion) + " " + sha256(without_floats(code)).substr(0, 16),
            "6 eb0c94f066eae8d3");
}

}  // namespace
}  // namespace hone::test
