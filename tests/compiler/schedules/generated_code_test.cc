// The code that a schedule stands for: each knob changes it, and it changes only with kCodegenVersion.
#include <gmock/gmock.h>

#include <set>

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
  std::string text = std::to_string(kernel.max_parts);
  for (const loop::Function& phase : kernel.phases) {
    text += to_string(phase) + testing::PrintToString(phase.likely_aligned_operands);
    if (phase.grid)
      text += testing::PrintToString(std::pair(phase.grid->threads, phase.grid->resident_blocks));
  }
  for (const auto& [operand, packing] : kernel.packings) text += to_string(packing);
  return text;
}

// A knob may matter only beside some values of the others, so they are drawn at random.
bool changes_code(const Task& task, const Machine& machine, const Knob& knob, Dice& dice) {
  Schedule schedule;
  for (const Knob& other : space_of(task, machine)) schedule[other.name] = dice.one_of(other.values);
  std::set<std::string> texts;
  for (const KnobValue& value :
       {knob.values.front(), knob.values[knob.values.size() / 2], knob.values.back()}) {
    schedule[knob.name] = value;
    texts.insert(text_of(lower(task, machine, schedule)));
  }
  return texts.size() > 1;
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
                               {"handover", random_handover, "x86-64-v3"},
                               {"window", random_window, "aarch64-linux"},
                               {"plane", random_planes, "x86-64-v3"},
                               {"row", random_rows, "x86-64-v4"},
                               {"movement", random_movement, "x86-64-v3"},
                               {"integer_matmul", random_integer_matmul, "x86-64-v4+vnni"},
                               {"integer_conv", random_integer_conv, "aarch64-linux+i8mm"},
                               {"integer_winograd", random_integer_winograd, "x86-64-v3"},
                               {"bfloat16", random_bfloat16, "x86-64-v4+bf16"},
                               {"dsp_matmul", random_integer_matmul, "hexagon-v68"},
                               {"dsp_pad", random_pad, "hexagon-v66"},
                               {"gpu_matmul", random_float16, "cuda-sm80"},
                               {"gpu_integer_matmul", random_integer_matmul, "cuda-sm90"},
                               {"gpu_row", random_rows, "cuda-sm75"},
                               {"gpu_movement", random_movement, "cuda-sm80"}};

class Knobs : public testing::TestWithParam<Case> {};

TEST_P(Knobs, EachChangesTheCode) {
  constexpr int64_t kSeedsThatFindKnobs = 6;
  constexpr int64_t kMostSeeds = 60;
  const Machine machine{parse_target(GetParam().target), 2};
  std::set<std::string> idle;
  std::set<std::string> working;
  Dice dice(0);
  for (int64_t seed = 0; seed < (idle.empty() ? kSeedsThatFindKnobs : kMostSeeds); ++seed) {
    for (const Task& task : program_of(GetParam().make, seed, machine.target).tasks) {
      for (const Knob& knob : space_of(task, machine)) {
        const std::string name = to_string(task.kind) + " " + knob.name;
        if (knob.values.size() < 2 || working.contains(name)) continue;
        if (seed < kSeedsThatFindKnobs) idle.insert(name);
        if (!changes_code(task, machine, knob, dice)) continue;
        working.insert(name);
        idle.erase(name);
      }
    }
  }
  EXPECT_THAT(working, testing::Not(testing::IsEmpty()));
  EXPECT_THAT(idle, testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Families, Knobs, testing::ValuesIn(kCases),
                         [](const auto& test) { return std::string(test.param.name); });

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
            "4 77f7b6d55c530082");
}

}  // namespace
}  // namespace hone::test
