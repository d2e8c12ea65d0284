// Each kind of dot product on each processor, whether it has an instruction for that kind or not.
#include <gtest/gtest.h>

#include <random>

#include "compiler/library/trial_objects.h"
#include "compiler/loop/builder.h"
#include "tests/kit/compiled.h"
#include "tests/kit/net.h"

namespace hone::test {
namespace {

// How a kind of word packs its integers.
struct Kind {
  Word word;
  int bits;
  bool left_is_signed;
  bool right_is_signed;
  uint32_t left_mask = ~0U;  // Keeps the products small enough, where the kind limits them.
};

const std::vector<Kind> kKinds{{Word::bytes, 8, false, true},
                               {Word::unsigned_bytes, 8, false, false},
                               {Word::signed_bytes, 8, true, true},
                               {Word::byte_pairs, 8, false, true, 0x7f7f7f7f},
                               {Word::halves, 16, true, true}};

int64_t field(uint32_t word, int low, int bits, bool is_signed) {
  const int64_t values = int64_t{1} << bits;
  const int64_t value = (word >> low) % values;
  return is_signed && value >= values / 2 ? value - values : value;
}

uint32_t dot_of(const Kind& kind, uint32_t total, uint32_t left, uint32_t right) {
  for (int low = 0; low < 32; low += kind.bits)
    total += static_cast<uint32_t>(field(left, low, kind.bits, kind.left_is_signed) *
                                   field(right, low, kind.bits, kind.right_is_signed));
  return total;
}

// Appends two phases to a right kernel. The first stores random operands, which hides them from LLVM. The
// second spoils the kernel's output if any lane of their dot product is wrong.
Kernel with_check(Kernel kernel, const Kind& kind, int lanes) {
  const auto scratch = [&](int vector, int lane = 0) {
    return offset(loop::shared_parameter(), vector * lanes + lane, sizeof(int32_t));
  };
  const auto word = [](uint32_t bits) { return integer(static_cast<int32_t>(bits), {DType::int32}); };
  const auto vector = [&](int index) { return load({DType::int32, lanes}, scratch(index), false); };
  loop::Builder fill;
  loop::Builder check;
  const Expr output = check.operand(2);
  check.store(scratch(3), dot(kind.word, vector(0), vector(1), vector(2)));
  std::mt19937 random(lanes);
  for (int lane = 0; lane < lanes; ++lane) {
    const auto total = static_cast<uint32_t>(random());
    const auto left = static_cast<uint32_t>(random()) & kind.left_mask;
    const auto right = static_cast<uint32_t>(random());
    fill.store(scratch(0, lane), word(total));
    fill.store(scratch(1, lane), word(left));
    fill.store(scratch(2, lane), word(right));
    check.when(!equal(load({DType::int32}, scratch(3, lane), false), word(dot_of(kind, total, left, right))),
               [&] { check.store(output, real(1e9)); });
  }
  kernel.phases.push_back(fill.finish());
  kernel.phases.push_back(check.finish());
  kernel.shared_bytes = std::max<int64_t>(kernel.shared_bytes, int64_t{16} * lanes);
  return kernel;
}

class Dot : public testing::TestWithParam<std::string> {};

TEST_P(Dot, MultipliesEachKindOfIntegersAsThatKind) {
  const Machine machine = runnable_machine(GetParam());
  Net net;
  const Program program =
      partition(net.finish({matmul(net.input({3, 5}), net.weights({5, 7}))}), machine.target);
  const Task& task = program.tasks[0];
  runner::Request request{make_task_workload(program, task, machine.target), 1, Effort::quick};
  for (const Kind& kind : kKinds) {
    const Kernel kernel = with_check(lower(task, machine, default_schedule(task, machine)), kind,
                                     static_cast<int>(machine.target.vector_bytes / 4));
    request.entries.emplace_back(runner::Candidate{make_candidate(kernel, machine.target)});
  }
  const auto results = std::get<runner::Results>(runner_for(machine.target).measure(request));
  ASSERT_EQ(results.verdicts.size(), kKinds.size());
  for (size_t i = 0; i < kKinds.size(); ++i)
    EXPECT_EQ(results.verdicts[i].status, TrialStatus::ok) << i << ": " << results.verdicts[i].detail;
}

INSTANTIATE_TEST_SUITE_P(Targets, Dot,
                         testing::Values("x86-64-v3", "x86-64-v4", "x86-64-v4+vnni", "aarch64-linux",
                                         "aarch64-linux+dotprod", "aarch64-linux+dotprod+i8mm",
                                         "hexagon-v66"));

}  // namespace
}  // namespace hone::test
