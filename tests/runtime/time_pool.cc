// Times the thread pool on a kernel that does nothing, and on one of 100 us, with up to four threads a core.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

#include "runtime/pool.h"

namespace {

int32_t work(void* const* /*operands*/, const int64_t* steps, void* /*shared*/, void* /*local*/,
             int64_t /*part*/, int64_t parts) {
  volatile uint64_t value = 1;
  for (int64_t step = 0; step < *steps / parts; ++step) value = value * 3;
  return HONE_OK;
}

// The median of many bursts' means, so that a rare long wait counts.
double microseconds_for(int64_t threads, int64_t steps) {
  constexpr int kRuns = 200;
  const HonePhase phase = work;
  const HoneKernel kernel{.phases = &phase, .phase_count = 1, .max_parts = threads};
  HonePool* pool = hone_pool_create(threads);
  std::vector<double> times(31);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    for (int run = 0; run < kRuns; ++run) hone_pool_run(pool, &kernel, nullptr, &steps, nullptr, nullptr, 0);
    time =
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / kRuns;
  }
  hone_pool_destroy(pool);
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

int main() {
  const int64_t cores = std::thread::hardware_concurrency();
  const auto steps = static_cast<int64_t>(100 * 10'000 / microseconds_for(1, 10'000));
  for (const int64_t threads : {int64_t{1}, cores, 2 * cores, 4 * cores}) {
    fmt::print("{} threads: {:.2f} us for an empty kernel, {:.0f} us for the other\n", threads,
               microseconds_for(threads, 0), microseconds_for(threads, steps));
  }
}
