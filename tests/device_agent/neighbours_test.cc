// What a timed kernel's stand-in neighbours do to its activations.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include "device_agent/probe/guarded_buffer.h"
#include "runtime/kernel_abi.h"

namespace hone {
namespace {

constexpr int64_t kBytes = 4 * int64_t{PROBE_GUARD_BYTES};

// A page of a new mapping is absent until it is touched.
bool is_all_touched(const GuardedBuffer& buffer) {
  std::vector<unsigned char> pages(kBytes / getpagesize());
  EXPECT_EQ(mincore(reinterpret_cast<void*>(buffer.address()), kBytes, pages.data()), 0);
  return std::ranges::count(pages, 1) == std::ssize(pages);
}

TEST(Neighbours, TouchEveryActivationAndChangeNone) {
  Probe probe;
  ASSERT_NE(probe.ask(PROBE_THREADS, {3}), 0);
  const auto buffer = [&] { return GuardedBuffer(probe, kBytes, {HONE_ALIGNMENT}, "an activation"); };
  const std::array buffers{buffer(), buffer(), buffer()};
  probe.fill(buffers[0].address(), kBytes, std::byte{7});
  buffers[2].make_read_only();
  const ProbeActivations activations{
      {buffers[2].address(), kBytes}, 2, {{buffers[0].address(), kBytes}, {buffers[1].address(), kBytes}}};
  const HoneKernel idle{};
  Probe::Run run{.kernel = reinterpret_cast<Pointer>(&idle), .operands = {{buffers[0].address()}}};
  probe.run(run, 2);
  EXPECT_FALSE(is_all_touched(buffers[1]));
  EXPECT_FALSE(is_all_touched(buffers[2]));

  run.activations = reinterpret_cast<Pointer>(&activations);
  probe.run(run, 2);
  EXPECT_TRUE(is_all_touched(buffers[1]));
  EXPECT_TRUE(is_all_touched(buffers[2]));
  EXPECT_NE(probe.ask(PROBE_HOLDS, {buffers[0].address(), kBytes, 7}), 0);
  probe.ask(PROBE_THREADS, {1});
}

}  // namespace
}  // namespace hone
