// Every primitive of every type, on the targets whose instructions or built-in functions are hone's own work.
#include <random>

#include "compiler/library/trial_objects.h"
#include "compiler/loop/builder.h"
#include "device_agent/probe/emulator.h"
#include "tests/kit/compiled.h"
#include "tests/kit/net.h"

namespace hone::test {
namespace {

const std::vector kTypes{DType::boolean, DType::int8,    DType::uint8,   DType::int16,
                         DType::uint16,  DType::int32,   DType::uint32,  DType::int64,
                         DType::uint64,  DType::float16, DType::float32, DType::float64};
constexpr int64_t kCount = 150;

std::vector<Value> primitives_of(const Value& x, const Value& y) {
  std::vector<std::string> binary{"max", "min", "equal"};
  std::vector<std::string> unary;
  if (x.dtype() != DType::boolean) {
    binary.insert(binary.end(), {"add", "mul", "less"});
    unary = {"abs", "neg"};
  }
  if (is_float(x.dtype())) unary.insert(unary.end(), {"sqrt", "floor", "ceil", "round", "exp", "log", "sin"});
  if (!is_float(x.dtype()) && x.dtype() != DType::boolean)
    binary.insert(binary.end(), {"xor", "shift_left", "shift_right"});
  std::vector<Value> results{call("where", {call("equal", {x, y}), x, y})};
  for (const std::string& name : binary) results.push_back(call(name, {x, y}));
  for (const std::string& name : unary) results.push_back(call(name, {x}));

  // An integer divisor of zero is bad input, and so is NaN as an integer. A selection keeps them out.
  if (is_float(x.dtype())) {
    results.push_back(x / y);
  } else if (x.dtype() != DType::boolean) {
    const Value divisor = call("where", {call("equal", {y, y.scalar(0)}), y.scalar(1), y});
    results.insert(results.end(), {x / divisor, call("mod", {x, divisor})});
  }
  const Value number = call("where", {call("equal", {x, x}), x, x.scalar(0)});
  for (const DType to : kTypes)
    results.push_back(cast(is_float(to) || to == DType::boolean ? x : number, to));
  return results;
}

Tensor awkward_values(DType dtype, uint64_t seed) {
  std::mt19937_64 random(seed);
  const std::vector<double> special{0, -0.0, 0.5, 1.5, -2.5, NAN, INFINITY, -INFINITY, 3e9, -1e19};
  Tensor values(dtype, {kCount});
  for (std::byte& byte : values.bytes())
    byte = static_cast<std::byte>(random() % (dtype == DType::boolean ? 2 : 256));
  for (int64_t i = 0; i < kCount && dtype != DType::boolean; ++i) {
    const auto small = static_cast<double>(random() % 40);
    if (is_float(dtype))
      values.set_real(i, i % 3 == 0 ? special[random() % special.size()] : (small - 20) / 3);
    if (!is_float(dtype) && random() % 2 == 0) values.set_real(i, small - (is_signed_integer(dtype) ? 3 : 0));
  }
  return values;
}

TEST(Hexagon, AMisalignedScalarEndsTheEmulatedRun) {
  if (std::ranges::count(Emulator(parse_target("hexagon-v66")).command(), "-plugin") == 0)
    GTEST_SKIP() << "this qemu loads no plug-ins";
  const Target target = parse_target("hexagon-v66");
  Net net;
  const Program program = partition(net.finish({call("neg", {net.input({1000}, DType::int32)})}), target);
  runner::Request request{make_task_workload(program, program.tasks[0], target)};
  for (const int64_t byte : {4, 2}) {
    Kernel kernel = lower(program.tasks[0], {target}, default_schedule(program.tasks[0], {target}));
    loop::Builder b;
    b.store(b.operand(1),
            load({DType::int32}, offset(b.operand(0), byte * loop::parts_parameter(), 1), false));
    kernel.phases.insert(kernel.phases.begin(), b.finish());
    request.entries.emplace_back(runner::Candidate{make_candidate(kernel, target)});
  }
  const std::vector<Verdict> verdicts =
      std::get<runner::Results>(runner_for(target).measure(request)).verdicts;
  EXPECT_EQ(verdicts[0].status, TrialStatus::ok) << verdicts[0].detail;
  EXPECT_EQ(verdicts[1].status, TrialStatus::crashed);
  EXPECT_NE(verdicts[1].detail.find("SIGBUS"), std::string::npos) << verdicts[1].detail;
}

class Primitives : public testing::TestWithParam<std::string> {};

TEST_P(Primitives, GiveTheSameAsOnThisProcessor) {
  for (const DType dtype : kTypes) {
    Net net;
    const Value x = net.input({kCount}, dtype);
    const Graph graph = net.finish(primitives_of(x, net.input({kCount}, dtype)));
    const std::vector inputs{awkward_values(dtype, 1), awkward_values(dtype, 2)};
    const std::vector<Tensor> wanted = Compiled(graph).run(inputs);
    const std::vector<Tensor> found = Compiled(graph, runnable_machine(GetParam())).run(inputs);
    for (size_t k = 0; k < wanted.size(); ++k)
      EXPECT_TRUE(are_close({found[k]}, {wanted[k]}, 0)) << name_of(dtype) << ", result " << k;
  }
}

INSTANTIATE_TEST_SUITE_P(Emulated, Primitives, testing::Values("aarch64-linux", "hexagon-v66"));

}  // namespace
}  // namespace hone::test
