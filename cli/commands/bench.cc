#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/loaded_library.h"
#include "cli/output.h"
#include "support/error.h"
#include "support/machine_lock.h"
#include "support/text.h"

namespace hone::cli {
namespace {

constexpr size_t kLeastRuns = 5;
constexpr size_t kMostRuns = 100'000;

struct Flags {
  std::string library;
  std::vector<std::string> inputs;
  std::vector<std::string> dims;
  std::string time = "1s";
  std::optional<int64_t> threads;
  bool profile = false;
  bool json = false;
};

// Each run's nanoseconds.
std::vector<double> time_runs(double seconds, const std::function<void()>& run) {
  std::vector<double> times;
  double total = 0;
  while (times.size() < kLeastRuns || (total < seconds * 1e9 && times.size() < kMostRuns)) {
    const auto start = std::chrono::steady_clock::now();
    run();
    total += times.emplace_back(
        std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count());
  }
  return times;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// For each kernel, the median of what all its calls in one run take together.
Table profile(LoadedLibrary& library, double seconds, bool json) {
  const Manifest& manifest = library.manifest();
  std::vector<std::vector<double>> samples(manifest.kernels.size());
  time_runs(seconds, [&] {
    std::vector<int64_t> times(manifest.steps.size() + 1);
    library.run(times.data());
    for (std::vector<double>& kernel : samples) kernel.push_back(0);
    for (size_t step = 0; step < manifest.steps.size(); ++step)
      samples[manifest.steps[step]].back() += static_cast<double>(times[step]);
  });

  std::vector<std::pair<double, int64_t>> ranked;
  double total = 0;
  for (const std::vector<double>& kernel : samples)
    total += ranked.emplace_back(std::max(median_of(kernel), 1.0), ranked.size()).first;
  std::erase_if(ranked,
                [&](const auto& entry) { return std::ranges::count(manifest.steps, entry.second) == 0; });
  std::ranges::sort(ranked, std::greater());
  Table table{{"task", "shape", "count", "time", "share", "gflops"}, {}};
  for (const auto& [time, number] : ranked) {
    const Manifest::Kernel& kernel = manifest.kernels[number];
    const int64_t count = std::ranges::count(manifest.steps, number);
    const double gflops = static_cast<double>(kernel.flop * count) / time;
    table.rows.push_back({kernel.task, split(kernel.shape, " at ")[0], count, time, time / total, gflops});
    if (!json) table.rows.back().resize(3);
    if (!json)
      table.rows.back().insert(table.rows.back().end(),
                               {format_cost(time, "ns"), fmt::format("{:4.1f}%", 100 * time / total),
                                fmt::format("{:6.1f}", gflops)});
    // A manifest counts arithmetic at the size that a kernel was tuned at, not at this run's.
    if (!manifest.dims.empty()) table.rows.back().back() = Cell();
  }
  return table;
}

void bench(const Flags& flags) {
  const double seconds = parse_duration(flags.time, "--time");
  std::map<std::string, int64_t> dims;
  for (const auto& [name, binding] : parse_dims(flags.dims)) {
    if (binding.min != binding.max) throw bad_input("--dim " + name + ": a benchmark takes one size");
    dims[name] = binding.min;
  }
  LoadedLibrary library(flags.library, static_cast<int>(flags.threads.value_or(0)));
  library.set_inputs(flags.inputs, true, dims);

  const MachineLock quiet(Activity::timing);
  library.run();
  const std::vector<double> times = time_runs(seconds, [&] { library.run(); });
  Record result{{"median", median_of(times)},
                {"min", std::ranges::min(times)},
                {"runs", std::ssize(times)},
                {"unit", "ns"}};
  if (flags.profile) {
    const Table kernels = profile(library, seconds, flags.json);
    result.emplace_back("kernels", to_json(kernels));
    if (!flags.json) print_table(kernels, false);
  }
  if (flags.json) return print_json(result);
  print_line(fmt::format("median {}, fastest {}, of {} runs", format_cost(median_of(times), "ns"),
                         format_cost(std::ranges::min(times), "ns"), times.size()));
}

}  // namespace

void add_bench(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.add_command("bench", "Time a library", "hone bench out --profile");
  command.add({"DIR", "FOLDER", "The library's folder", true}, flags->library);
  command.add_flag("--profile", "List the kernels by time", flags->profile);
  command.add({"--input", "NAME=FILE.npy", "An input (default: made-up values)"}, flags->inputs);
  command.add({"--dim", "NAME=V", "A dynamic dimension's size (default: its largest)"}, flags->dims);
  command.add({"--threads", "N", "(default: as tuned)"}, flags->threads, 1, kMaxThreads);
  command.add({"--time", "1s", "How long to run it"}, flags->time);
  command.add_json_flag(flags->json);
  command.on_run([flags] { bench(*flags); });
}

}  // namespace hone::cli
