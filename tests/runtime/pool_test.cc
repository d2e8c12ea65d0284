#include "runtime/pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <memory>
#include <thread>

namespace hone {
namespace {

using Pool = std::unique_ptr<HonePool, decltype(&hone_pool_destroy)>;

constexpr int64_t kThreads = 48;
using Counts = std::array<int64_t, kThreads>;

int32_t count(void* const* /*operands*/, const int64_t* /*dims*/, void* shared, void* /*local*/, int64_t part,
              int64_t /*parts*/) {
  ++(*static_cast<Counts*>(shared))[part];
  return HONE_OK;
}

int32_t check(void* const* /*operands*/, const int64_t* dims, void* shared, void* /*local*/, int64_t part,
              int64_t parts) {
  return (*static_cast<Counts*>(shared))[parts - 1 - part] == dims[0] ? HONE_OK : HONE_BAD_INPUT;
}

constexpr std::array<HonePhase, 2> kPhases{count, check};
constexpr HoneKernel kKernel{.phases = kPhases.data(), .phase_count = 2, .max_parts = kThreads};

int64_t threads_awake() {
  return std::ranges::count_if(std::filesystem::directory_iterator("/proc/self/task"), [](const auto& task) {
    std::string line;
    std::getline(std::ifstream(task.path() / "stat"), line);
    return line.find(") R ") != std::string::npos;
  });
}

TEST(Pool, MoreThreadsThanCoresRunEachPartOnceAndEachPhaseInTurn) {
  const Pool pool(hone_pool_create(kThreads), hone_pool_destroy);
  Counts counts{};
  for (int64_t run = 1; run <= 500; ++run)
    ASSERT_EQ(hone_pool_run(pool.get(), &kKernel, nullptr, &run, &counts, &counts, 0), HONE_OK) << run;
}

TEST(Pool, AnyPartsFailureIsTheKernels) {
  const Pool pool(hone_pool_create(kThreads), hone_pool_destroy);
  const int64_t run = 1;
  for (int64_t part = 0; part < kThreads; ++part) {
    Counts counts{};
    counts[part] = 1;
    EXPECT_EQ(hone_pool_run(pool.get(), &kKernel, nullptr, &run, &counts, &counts, 0), HONE_BAD_INPUT)
        << part;
  }
}

TEST(Pool, IdleThreadsSleepAndWakeAgain) {
  const Pool pool(hone_pool_create(kThreads), hone_pool_destroy);
  Counts counts{};
  for (int64_t run = 1; run <= 2; ++run) {
    ASSERT_EQ(hone_pool_run(pool.get(), &kKernel, nullptr, &run, &counts, &counts, 0), HONE_OK);
    for (int look = 0; look < 3000 && threads_awake() > 1; ++look)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    EXPECT_EQ(threads_awake(), 1);
  }
}

}  // namespace
}  // namespace hone
