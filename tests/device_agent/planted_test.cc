// Candidates with planted faults, through the real runner.
#include <gmock/gmock.h>

#include "compiler/library/trial_objects.h"
#include "compiler/loop/builder.h"
#include "device_agent/local_runner.h"
#include "device_agent/probe/emulator.h"
#include "tests/kit/compiled.h"
#include "tests/kit/net.h"

namespace hone::test {
namespace {

using testing::HasSubstr;
using Fault = std::function<void(loop::Builder& b, const Expr& input, const Expr& output)>;

constexpr int64_t kRows = 9;
constexpr int64_t kColumns = 21;

Expr at(const Expr& address, const Expr& index) { return offset(address, index, sizeof(float)); }
Expr read(const Expr& address, const Expr& index) {
  return load({DType::float32}, at(address, index), false);
}

class Planted : public testing::Test {
 protected:
  explicit Planted(const std::string& target = "host") : machine(runnable_machine(target)) {
    Net net;
    program =
        partition(net.finish({matmul(net.input({kRows, 5}), net.weights({5, kColumns}))}), machine.target);
  }

  Kernel right() const {
    return lower(program.tasks[0], machine, default_schedule(program.tasks[0], machine));
  }

  // The right kernel, and then a phase that spoils it.
  Kernel with(const Fault& fault) const {
    Kernel kernel = right();
    loop::Builder b;
    const Expr input = b.operand(0);
    fault(b, input, b.operand(2));
    kernel.phases.push_back(b.finish());
    return kernel;
  }

  // Its rivals on either side must pass.
  Verdict verdict_on(const std::string& object) {
    const runner::Candidate rival{make_candidate(right(), machine.target)};
    const runner::Request request{make_task_workload(program, program.tasks[0], machine.target),
                                  1,
                                  Effort::quick,
                                  {rival, runner::Candidate{object}, rival}};
    const std::vector<Verdict> verdicts = std::get<runner::Results>(runner.measure(request)).verdicts;
    for (const size_t i : {0, 2}) {
      EXPECT_EQ(verdicts[i].status, TrialStatus::ok) << verdicts[i].detail;
      EXPECT_GT(verdicts[i].cost, 0);
    }
    return verdicts[1];
  }

  void expect_rejected(const Kernel& kernel, TrialStatus status, const std::string& words) {
    const Verdict verdict = verdict_on(make_candidate(kernel, machine.target));
    EXPECT_EQ(name_of(verdict.status), name_of(status));
    EXPECT_THAT(verdict.detail, HasSubstr(words));
  }

  Machine machine;
  Program program;
  LocalRunner runner = runner_for(machine.target);
};

TEST_F(Planted, OneElementSlightlyOffIsWrong) {
  expect_rejected(
      with([](auto& b, auto&, auto& output) { b.store(at(output, 77), read(output, 77) + real(0.002)); }),
      TrialStatus::wrong_result, "element 77");
}

TEST_F(Planted, WritingNothingIsWrongEvenAfterARightRival) {
  expect_rejected({{loop::Function()}}, TrialStatus::wrong_result, "nan");
}

TEST_F(Planted, WritingBeforeTheOutputIsWrong) {
  expect_rejected(with([](auto& b, auto&, auto& output) { b.store(at(output, -1), real(1)); }),
                  TrialStatus::wrong_result, "wrote outside");
}

TEST_F(Planted, WritingPastTheOutputCrashes) {
  expect_rejected(with([](auto& b, auto&, auto& output) { b.store(at(output, kRows * kColumns), real(1)); }),
                  TrialStatus::crashed, "outside the output");
}

TEST_F(Planted, ReadingPastAnInputCrashes) {
  expect_rejected(with([](auto& b, auto& input, auto& output) { b.store(output, read(input, kRows * 5)); }),
                  TrialStatus::crashed, "outside an input");
}

TEST_F(Planted, ChangingAnInputCrashes) {
  expect_rejected(with([](auto& b, auto& input, auto&) { b.store(input, real(1)); }), TrialStatus::crashed,
                  "wrote to an input");
}

TEST_F(Planted, AnEndlessLoopTimesOut) {
  expect_rejected(with([](auto& b, auto&, auto& output) {
                    b.loop("i", 0, int64_t{1} << 60,
                           [&](const Expr& i) { b.store(at(output, i % 8), cast(DType::float32, i)); });
                  }),
                  TrialStatus::timeout, "did not end");
}

// Scratch starts as NaN, and keeps what an earlier run left.
TEST_F(Planted, ACrashOnlyWhileItIsTimedIsItsOwn) {
  Kernel kernel = with([](auto& b, auto& input, auto&) {
    const Expr seen = read(loop::shared_parameter(), 0);
    b.when(equal(seen, seen), [&] { b.store(input, real(1)); });
    b.store(loop::shared_parameter(), real(1));
  });
  kernel.shared_bytes = 64;
  expect_rejected(kernel, TrialStatus::crashed, "SIGSEGV");
}

TEST_F(Planted, BytesThatAreNoCodeDoNotLoad) {
  EXPECT_EQ(verdict_on("not code").status, TrialStatus::build_failed);
}

TEST_F(Planted, AWorkloadThatDoesNotLoadIsRefused) {
  EXPECT_THAT(std::get<runner::Refusal>(runner.measure({"not code"})).reason, HasSubstr("does not load"));
}

class PlantedInEmulator : public Planted, public testing::WithParamInterface<std::string> {
 protected:
  PlantedInEmulator() : Planted(GetParam()) {}
};

TEST_P(PlantedInEmulator, IsCaughtAsItIsHere) {
  expect_rejected({{loop::Function()}}, TrialStatus::wrong_result, "nan");
  expect_rejected(with([](auto& b, auto&, auto& output) { b.store(at(output, kRows * kColumns), real(1)); }),
                  TrialStatus::crashed, "SIGSEGV");
  expect_rejected(with([](auto& b, auto& input, auto& output) {
                    b.store(at(output, 0), read(output, 0) + read(input, -1));
                  }),
                  TrialStatus::crashed, "SIGSEGV");
  expect_rejected(with([](auto& b, auto& input, auto&) { b.store(input, real(1)); }), TrialStatus::crashed,
                  "SIGSEGV");
  EXPECT_EQ(verdict_on("not code").status, TrialStatus::build_failed);
}

INSTANTIATE_TEST_SUITE_P(Targets, PlantedInEmulator, testing::Values("aarch64-linux", "hexagon-v66"));

class PlantedOnDsp : public Planted {
 protected:
  PlantedOnDsp() : Planted("hexagon-v66") {
    std::vector<std::string> probe = emulator.command();
    probe.insert(probe.begin(), this_program().parent_path() / "../../tests/stand_ins/unguarded_probe.py");
    runner = LocalRunner(runner_program(), {.probe = probe});
  }

  Emulator emulator{machine.target};
};

TEST_F(PlantedOnDsp, StrayWritesAreFoundWithNoGuardPages) {
  expect_rejected(with([](auto& b, auto&, auto& output) { b.store(at(output, kRows * kColumns), real(1)); }),
                  TrialStatus::wrong_result, "wrote outside");
  expect_rejected(with([](auto& b, auto& input, auto&) { b.store(input, real(1)); }),
                  TrialStatus::wrong_result, "wrote to an input");
}

}  // namespace
}  // namespace hone::test
