// Random schedules of random tasks agree with the interpreter, and pass the runner's guards.
// HONE_TEST_SEEDS=FIRST,COUNT runs other seeds, or more.
#include <gmock/gmock.h>

#include <algorithm>

#include "compiler/eval/interpreter.h"
#include "compiler/passes/passes.h"
#include "compiler/plan/covers.h"
#include "device_agent/local_runner.h"
#include "support/text.h"
#include "tests/compiler/schedules/cases.h"
#include "tests/kit/compiled.h"

namespace hone::test {
namespace {

struct Family {
  const char* name;
  Graph (*make)(Dice&);
  int64_t seeds;
  std::string preferred;  // How the algorithms or alternatives begin that the library takes where it can.
  double tolerance = 1e-4;
};

// Where a computed tensor is rounded, a value that is next to a tie may go either way, by one step.
constexpr double kStepOfInt16 = 5e-4;
constexpr double kStepOfAByte = 1.0 / 128;
constexpr double kSumsOfFloat16 = 1.0 / 256;

void PrintTo(const Family& family, std::ostream* stream) { *stream << family.name; }

void check_in_runner(LocalRunner& runner, const Compilation& compilation, const TaskSummary& task,
                     int threads, Dice& dice) {
  std::vector<Schedule> schedules;
  runner::Request request{compilation.build_workload(task.key), threads};
  for (Schedule schedule = task.default_schedule; schedules.size() < 3;
       schedule = random_schedule(task.space, dice)) {
    std::string object = compilation.build_candidate(task.key, schedule);
    ASSERT_FALSE(object.empty() && schedules.empty()) << "the default is over the GPU's limits";
    if (object.empty()) continue;
    schedules.push_back(schedule);
    request.entries.emplace_back(runner::Candidate{std::move(object)});
  }
  const LocalRunner::Answer answer = runner.measure(request);
  ASSERT_TRUE(std::holds_alternative<runner::Results>(answer)) << std::get<runner::Refusal>(answer).reason;
  for (size_t i = 0; i < schedules.size(); ++i) {
    const Verdict& verdict = std::get<runner::Results>(answer).verdicts[i];
    EXPECT_EQ(verdict.status, TrialStatus::ok) << task.key << to_json(schedules[i]) << ": " << verdict.detail;
  }
}

// Where the target's own instructions cannot run, they must still compile. A failure throws.
void compile_for_own_target(const Graph& graph, const Target& target) {
  if (target.architecture != Architecture::x86_64 || runs_on(target, parse_target("host"))) return;
  const Compilation own(partition(graph, target), {target});
  Dice dice(graph.nodes.size());
  for (const TaskSummary& task : own.tasks())
    own.build_candidate(task.key, random_schedule(task.space, dice));
}

// The parts apart are the least likely, since every other family tests those.
Covers random_covers(std::span<const Region> regions, const Family& family, Dice& dice) {
  Covers covers;
  for (const Region& region : regions) {
    if (!region.has_choice()) continue;
    std::vector<double> costs;
    for (const Alternative& it : region.alternatives) {
      const bool is_preferred = !family.preferred.empty() && it.name.starts_with(family.preferred);
      const auto cost = static_cast<double>(dice.between(1, it.name.starts_with("apart") ? 300 : 100));
      costs.push_back(is_preferred ? -cost : cost);
    }
    covers[region.key] = to_string(region, CheapestCovers(region, costs).cover());
  }
  return covers;
}

// Gives the covers and the schedules that it took.
std::string check_case(const Family& family, const Graph& graph, const std::string& target,
                       LocalRunner& runner, Dice& dice) {
  const int threads = static_cast<int>(dice.between(1, 3));
  Compiled compiled(graph, runnable_machine(target, threads));
  Plan plan{.covers = random_covers(compiled.compilation().regions(), family, dice)};
  std::string schedules = testing::PrintToString(plan.covers);
  for (const TaskUse& use : task_uses(compiled.compilation().regions(), plan.covers)) {
    const TaskSummary task = compiled.compilation().task(use.task);
    check_in_runner(runner, compiled.compilation(), task, threads, dice);
    plan.schedules[task.key] = {random_schedule(task.space, dice, family.preferred), "tuned"};
    schedules += to_json(plan.schedules[task.key].schedule);
  }
  compile_for_own_target(graph, parse_target(target));
  compiled.load(plan);
  for (size_t run = 0; run < (graph.dims.empty() ? 1 : 4); ++run) {
    std::vector<int64_t> dims;
    for (const Expr& dim : graph.dims)
      dims.push_back(run == 0 ? dim->range.min : dice.between(dim->range.min, dim->range.max));
    const std::vector<Tensor> inputs = random_inputs(graph, dims);
    EXPECT_TRUE(are_close(compiled.run(inputs, dims), evaluate(graph, inputs, dims), family.tolerance))
        << schedules << testing::PrintToString(dims);
  }
  return schedules;
}

class Property : public testing::TestWithParam<std::tuple<Family, std::string>> {};

TEST_P(Property, RandomSchedulesAreRight) {
  const auto& [family, target] = GetParam();
  const char* wanted = std::getenv("HONE_TEST_SEEDS");
  const int64_t first = wanted != nullptr ? std::stoll(wanted) : 0;
  const int64_t count = wanted != nullptr ? std::stoll(split(wanted, ",").back()) : family.seeds;
  LocalRunner runner = runner_for(parse_target(target));
  std::string taken;
  for (int64_t seed = first; seed < first + count; ++seed) {
    Dice dice(2 * seed + (target.starts_with("x86-64-v4") || target == "cuda-sm90" ? 1 : 0));
    Graph graph = family.make(dice);
    remove_dead_nodes(graph);
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + to_string(graph));
    EXPECT_NO_THROW(taken += check_case(family, graph, target, runner, dice));
  }
  EXPECT_THAT(taken, testing::HasSubstr(family.preferred));
}

std::string name_of_test(const testing::TestParamInfo<Property::ParamType>& test) {
  std::string name = std::get<0>(test.param).name + std::string("_") +
                     std::get<1>(test.param).substr(std::get<1>(test.param).starts_with("x86") ? 7 : 0);
  std::ranges::replace_if(name, [](char letter) { return letter == '+' || letter == '-'; }, '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(
    Families, Property,
    testing::Combine(testing::Values(Family{"matmul", random_matmul, 30}, Family{"conv", random_conv, 20},
                                     Family{"winograd", random_winograd, 12},
                                     Family{"other_winograd", random_other_winograd, 10},
                                     Family{"dense", random_dense, 12},
                                     Family{"attention", random_attention, 8},
                                     Family{"block", random_block, 5}, Family{"stem", random_stem, 4},
                                     Family{"normed", random_normed, 3},
                                     Family{"swappable", random_swappable, 10},
                                     Family{"branches", random_branches, 3},
                                     Family{"window", random_window, 12}, Family{"plane", random_planes, 6},
                                     Family{"row", random_rows, 20}, Family{"movement", random_movement, 20}),
                     testing::Values("x86-64-v3", "x86-64-v4")),
    name_of_test);

INSTANTIATE_TEST_SUITE_P(
    Algorithms, Property,
    testing::Combine(testing::Values(Family{"strassen", random_large_dense, 6, "strassen"},
                                     Family{"strided_winograd", random_strided_winograd, 8, "winograd"}),
                     testing::Values("x86-64-v3", "x86-64-v4", "aarch64-linux")),
    name_of_test);

INSTANTIATE_TEST_SUITE_P(Integers, Property,
                         testing::Combine(testing::Values(Family{"matmul", random_integer_matmul, 8},
                                                          Family{"conv", random_integer_conv, 8},
                                                          Family{"winograd", random_integer_winograd, 4},
                                                          Family{"window", random_integer_window, 5}),
                                          testing::Values("x86-64-v3", "x86-64-v3+vnni", "x86-64-v4",
                                                          "x86-64-v4+vnni")),
                         name_of_test);

INSTANTIATE_TEST_SUITE_P(BytePairs, Property,
                         testing::Combine(testing::Values(Family{"small_bytes", random_small_bytes, 14}),
                                          testing::Values("x86-64-v3", "x86-64-v4")),
                         name_of_test);

INSTANTIATE_TEST_SUITE_P(Regions, Property,
                         testing::Combine(testing::Values(Family{"image_path", random_image_path, 5},
                                                          Family{"integer_path", random_integer_path, 3},
                                                          Family{"row_path", random_row_path, 3},
                                                          Family{"planar_image", random_planar_image, 3},
                                                          Family{"bottleneck", random_bottleneck, 3,
                                                                 "blocked"},
                                                          Family{"joins", random_joins, 4}),
                                          testing::Values("x86-64-v3", "x86-64-v4+vnni")),
                         name_of_test);

INSTANTIATE_TEST_SUITE_P(BlockWeights, Property,
                         testing::Combine(testing::Values(Family{"product", random_block_weights, 8}),
                                          testing::Values("x86-64-v3", "x86-64-v4", "x86-64-v4+vnni",
                                                          "aarch64-linux", "aarch64-linux+dotprod",
                                                          "aarch64-linux+i8mm")),
                         name_of_test);

INSTANTIATE_TEST_SUITE_P(Decoders, Property,
                         testing::Combine(testing::Values(Family{"attention", random_cached_attention, 12}),
                                          testing::Values("x86-64-v3", "x86-64-v4", "aarch64-linux")),
                         name_of_test);

INSTANTIATE_TEST_SUITE_P(Pads, Property,
                         testing::Combine(testing::Values(Family{"pad", random_pad, 12}),
                                          testing::Values("x86-64-v3", "x86-64-v4", "aarch64-linux",
                                                          "hexagon-v66")),
                         name_of_test);

INSTANTIATE_TEST_SUITE_P(ImagePads, Property,
                         testing::Combine(testing::Values(Family{"pad", random_image_pad, 12, "rows"}),
                                          testing::Values("hexagon-v66")),
                         name_of_test);

INSTANTIATE_TEST_SUITE_P(
    Emulated, Property,
    testing::Combine(testing::Values(Family{"matmul", random_matmul, 6}, Family{"conv", random_conv, 4},
                                     Family{"winograd", random_winograd, 2},
                                     Family{"attention", random_attention, 2},
                                     Family{"block", random_block, 1}, Family{"normed", random_normed, 1},
                                     Family{"swappable", random_swappable, 2},
                                     Family{"window", random_window, 4}, Family{"plane", random_planes, 2},
                                     Family{"row", random_rows, 6}, Family{"movement", random_movement, 8}),
                     testing::Values("aarch64-android", "hexagon-v66")),
    name_of_test);

INSTANTIATE_TEST_SUITE_P(EmulatedIntegers, Property,
                         testing::Combine(testing::Values(Family{"matmul", random_integer_matmul, 6},
                                                          Family{"conv", random_integer_conv, 6},
                                                          Family{"winograd", random_integer_winograd, 2},
                                                          Family{"window", random_integer_window, 14}),
                                          testing::Values("aarch64-linux", "aarch64-android+dotprod",
                                                          "aarch64-linux+i8mm", "hexagon-v68")),
                         name_of_test);

INSTANTIATE_TEST_SUITE_P(
    Gpu, Property,
    testing::Combine(
        testing::Values(Family{"matmul", random_matmul, 4}, Family{"tiles", random_whole_tiles, 2},
                        Family{"conv", random_conv, 3}, Family{"float16", random_float16, 4},
                        Family{"integer_matmul", random_integer_matmul, 3},
                        Family{"integer_conv", random_integer_conv, 2},
                        Family{"integer_window", random_integer_window, 2},
                        Family{"branches", random_branches, 1}, Family{"window", random_window, 3},
                        Family{"row", random_rows, 7}, Family{"movement", random_movement, 7},
                        Family{"pad", random_pad, 3}, Family{"stream_k", random_whole_tiles, 3, "stream_k"},
                        Family{"last_block", random_whole_tiles, 4, "last_block"},
                        Family{"attention", random_gpu_attention, 5},
                        Family{"layer", random_float16_layer, 1, "", kSumsOfFloat16},
                        Family{"long_rows", random_long_rows, 3}, Family{"swappable", random_swappable, 2},
                        Family{"plane", random_planes, 1}),
        testing::Values("cuda-sm75", "cuda-sm90")),
    name_of_test);

INSTANTIATE_TEST_SUITE_P(
    GpuTensorCores, Property,
    testing::Combine(testing::Values(Family{"tf32", random_tf32, 8},
                                     Family{"attention", random_attention_in_11_bits, 6, "", kSumsOfFloat16},
                                     Family{"bfloat16", random_gpu_bfloat16, 6, "", kStepOfAByte}),
                     testing::Values("cuda-sm80")),
    name_of_test);

INSTANTIATE_TEST_SUITE_P(
    Bfloat16, Property,
    testing::Combine(testing::Values(Family{"product", random_bfloat16, 8},
                                     Family{"any_product", random_bfloat16_product, 8, "", kStepOfAByte},
                                     Family{"path", random_bfloat16_path, 5, "", kStepOfAByte}),
                     testing::Values("x86-64-v4+bf16", "aarch64-linux+bf16")),
    name_of_test);

INSTANTIATE_TEST_SUITE_P(
    Tiles, Property,
    testing::Combine(testing::Values(Family{"matmul", random_integer_matmul, 10, "tiles"},
                                     Family{"conv", random_integer_conv, 10, "tiles"},
                                     Family{"bfloat16", random_bfloat16, 10, "tiles"},
                                     Family{"any_product", random_bfloat16_product, 6, "tiles", kStepOfAByte},
                                     Family{"path", random_bfloat16_path, 5, "tiles", kStepOfAByte},
                                     Family{"int8_rows", random_int8_rows, 3, "tiles", kStepOfAByte}),
                     testing::Values("x86-64-v4+amx")),
    name_of_test);

INSTANTIATE_TEST_SUITE_P(Float16Sums, Property,
                         testing::Combine(testing::Values(Family{"product", random_float16_sums, 10, "",
                                                                 kSumsOfFloat16}),
                                          testing::Values("aarch64-linux+fp16")),
                         name_of_test);

INSTANTIATE_TEST_SUITE_P(
    Schemes, Property,
    testing::Combine(testing::Values(Family{"float16_weights", random_float16_weights, 4},
                                     Family{"int16", random_int16_rows, 3, "", kStepOfInt16},
                                     Family{"int8_rows", random_int8_rows, 3, "", kStepOfAByte},
                                     Family{"int8_blocks", random_int8_blocks, 3, "", kStepOfAByte},
                                     Family{"int8", random_int8_path, 3, "", kStepOfAByte}),
                     testing::Values("x86-64-v3", "x86-64-v4+vnni", "aarch64-linux+i8mm")),
    name_of_test);

}  // namespace
}  // namespace hone::test
