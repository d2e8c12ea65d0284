// What the emulator must notice, on PTX that no schedule would write.
#include <gmock/gmock.h>

#include <cstring>

#include "gpu_emulator/module.h"
#include "support/error.h"

namespace hone::ptx {
namespace {

using testing::HasSubstr;

struct Outcome {
  std::array<uint32_t, 64> words{};
  Counts counts;
};

// In `body`, %r0 is the thread's number, %r1 the address of its word of shared memory, and %rd1 of its word
// of the result. It leaves that word in %r2.
Outcome run_threads(const std::string& body) {
  GlobalMemory memory;
  const Module module(R"(.version 7.4
.target sm_80
.address_size 64
.extern .shared .align 128 .b8 cells[];
.visible .entry test(.param .u64 test_param_0)
.maxntid 64
{
  .reg .pred %p<2>;
  .reg .b32 %r<6>;
  .reg .b64 %rd<3>;
  mov.u32 %r0, %tid.x;
  shl.b32 %r1, %r0, 2;
  ld.param.b64 %rd0, [test_param_0];
  cvt.u64.u32 %rd2, %r1;
  add.s64 %rd1, %rd0, %rd2;
)" + body + "\nst.global.b32 [%rd1], %r2;\nret;\n}\n",
                      memory);
  Outcome outcome;
  const uint64_t result = memory.allocate(sizeof(outcome.words));
  run({module.find("test"), 1, 64, 8192, {result}}, memory, outcome.counts);
  std::memcpy(outcome.words.data(), memory.at(result, sizeof(outcome.words)), sizeof(outcome.words));
  return outcome;
}

std::string fault_of(const std::string& body) {
  try {
    run_threads(body);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(GpuEmulator, ABarrierOrdersSharedMemory) {
  const std::string write = "st.shared.b32 [%r1], %r0; xor.b32 %r3, %r1, 128;";
  const std::string read = "ld.shared.b32 %r2, [%r3];";
  EXPECT_EQ(run_threads(write + "bar.sync 0;" + read).words[3], 35);
  EXPECT_THAT(fault_of(write + read), HasSubstr("races"));
  EXPECT_THAT(fault_of(write + "bar.sync 0;" + read + "st.shared.b32 [%r1], %r2;"), HasSubstr("races"));
}

TEST(GpuEmulator, AShuffleStaysInItsWarp) {
  const Outcome outcome = run_threads("shfl.sync.bfly.b32 %r2, %r0, 5, 31, 0xffffffff;");
  for (uint32_t thread = 0; thread < 64; ++thread) EXPECT_EQ(outcome.words[thread], thread ^ 5);
}

TEST(GpuEmulator, EachThreadHasItsOwnStack) {
  const Outcome outcome = run_threads(
      "mov.u64 %SPL, __local_depot0; cvta.local.u64 %SP, %SPL; shl.b32 %r3, %r0, 8;"
      "st.u32 [%SP+4], %r3; ld.u8 %r2, [%SP+5];");
  for (uint32_t thread = 0; thread < 64; ++thread) EXPECT_EQ(outcome.words[thread], thread);
}

TEST(GpuEmulator, CountsBankConflicts) {
  EXPECT_EQ(run_threads("st.shared.b32 [%r1], %r0;").counts.bank_conflicts, 0);
  EXPECT_EQ(run_threads("shl.b32 %r3, %r0, 7; st.shared.b32 [%r3], %r0;").counts.bank_conflicts, 2 * 31);
}

TEST(GpuEmulator, RefusesWhatAGpuLeavesOpen) {
  EXPECT_THAT(fault_of("ld.global.b32 %r2, [%rd1+4];"), HasSubstr("outside"));
  EXPECT_THAT(fault_of("ld.shared.b32 %r2, [%r1+8192];"), HasSubstr("outside"));
  EXPECT_THAT(fault_of("ld.global.v2.b32 {%r2, %r3}, [%rd1];"), HasSubstr("aligned"));
  EXPECT_THAT(fault_of("setp.lt.u32 %p1, %r0, 32; @%p1 bra $skip; bar.sync 0;\n$skip:"),
              HasSubstr("part of a block"));
  EXPECT_THAT(fault_of("atom.global.add.u32 %r2, [%rd1], 1;"), HasSubstr("atom"));
}

}  // namespace
}  // namespace hone::ptx
