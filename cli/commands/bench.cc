#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "cli/commands/commands.h"
#include "cli/decoder_runs.h"
#include "cli/loaded_library.h"
#include "cli/model_request.h"
#include "cli/output.h"
#include "cli/quantities.h"
#include "db/summaries.h"
#include "support/error.h"
#include "support/machine_lock.h"
#include "support/text.h"

namespace hone::cli {
namespace {

constexpr size_t kLeastRuns = 5;
constexpr size_t kMostRuns = 100'000;
constexpr int64_t kGeneratedTokens = 64;

struct Flags {
  ModelFlags model;  // `model.path` names a library's folder, or with --server a model.
  LogFlags log;
  std::string job;
  std::vector<std::string> inputs;
  std::string time;
  std::optional<int64_t> held;
  bool profile = false;
  bool emulate = false;
  bool json = false;
};

// Repeats `run` for about `seconds`, and returns each cost. An emulator's count never varies, so it runs
// once.
std::vector<double> time_runs(const LoadedLibrary& library, double seconds,
                              const std::function<double()>& run) {
  if (library.unit() != "ns") return {run()};
  std::vector<double> times;
  double total = 0;
  while (times.size() < kLeastRuns || (total < seconds * 1e9 && times.size() < kMostRuns))
    total += times.emplace_back(run());
  return times;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// The costs of generating tokens one at a time. They start after the positions that the KV cache holds, or at
// its last position if it is full.
std::vector<double> time_tokens(LoadedLibrary& library, const Inputs& like, double seconds) {
  const int64_t capacity = library.manifest().context->positions;
  const int64_t first = std::min(library.positions(), capacity - 1);
  const int64_t count = library.unit() == "ns" ? std::min(kGeneratedTokens, capacity - first) : 1;
  std::vector<double> costs;
  time_runs(library, seconds, [&] {
    for (int64_t held = first; held < first + count; ++held) {
      hold_positions(library, like, held);
      const Inputs token = next_inputs(library.manifest(), like, held, 1);
      library.set_inputs({token.tensors, token.dims});
      costs.push_back(library.run());
    }
    return std::reduce(costs.end() - count, costs.end());
  });
  return costs;
}

struct KernelTime {
  int64_t count = 0;  // The kernel's steps that ran. Steps for other dynamic sizes do not run.
  double time = 0;    // The median over the runs of those steps' total time.
};

// Returns a KernelTime for each of the manifest's kernels.
std::vector<KernelTime> profile(LoadedLibrary& library, double seconds,
                                const std::function<double(std::vector<double>*)>& run) {
  const Manifest& manifest = library.manifest();
  std::vector<std::vector<double>> samples(manifest.kernels.size());
  std::vector<bool> has_run(manifest.steps.size(), manifest.dims.empty());
  time_runs(library, seconds, [&] {
    std::vector<double> times;
    const double whole = run(&times);
    for (std::vector<double>& kernel : samples) kernel.push_back(0);
    for (size_t step = 0; step < manifest.steps.size(); ++step) {
      samples[manifest.steps[step]].back() += times[step];
      if (times[step] > 0) has_run[step] = true;
    }
    return whole;
  });
  std::vector<KernelTime> kernels(samples.size());
  for (size_t step = 0; step < has_run.size(); ++step) {
    KernelTime& kernel = kernels[manifest.steps[step]];
    if (has_run[step] && kernel.count++ == 0)
      kernel.time = std::max(median_of(samples[manifest.steps[step]]), 1.0);
  }
  return kernels;
}

// The regions that ran, slowest first.
Table regions_table(const LoadedLibrary& library, const std::vector<KernelTime>& kernels, bool json) {
  std::map<std::string, double> of_one_use;
  for (size_t number = 0; number < kernels.size(); ++number) {
    const auto [count, time] = kernels[number];
    if (count > 0) of_one_use[library.manifest().kernels[number].task] = time / static_cast<double>(count);
  }
  std::multimap<double, const Manifest::Region*, std::greater<>> ranked;
  for (const Manifest::Region& region : library.manifest().regions) {
    if (!std::ranges::all_of(region.tasks,
                             [&](const std::string& task) { return of_one_use.contains(task); }))
      continue;
    double time = 0;
    for (const std::string& task : region.tasks)
      time += of_one_use.at(task) * static_cast<double>(region.count);
    ranked.emplace(time, &region);
  }
  Table table{{"count", library.unit() != "ns" ? "cost" : "time", "cover", "instead_of", "parts"}, {}};
  for (const auto& [time, region] : ranked) {
    table.rows.push_back(
        {region->count, json ? Cell(time) : Cell(format_cost(time, library.unit())), region->cover,
         region->cover == region->default_cover ? Cell() : Cell(region->default_cover), region->shape});
  }
  return table;
}

Table kernels_table(const LoadedLibrary& library, const std::vector<KernelTime>& kernels, bool json) {
  const Manifest& manifest = library.manifest();
  std::vector<std::pair<double, size_t>> ranked;
  double total = 0;
  for (size_t number = 0; number < kernels.size(); ++number) {
    if (kernels[number].count > 0) total += ranked.emplace_back(kernels[number].time, number).first;
  }
  std::ranges::sort(ranked, std::greater());
  const bool counts = library.unit() != "ns";
  Table table{{"task", "shape", "count", counts ? "cost" : "time", "share", counts ? "flop_each" : "gflops"},
              {}};
  for (const auto& [time, number] : ranked) {
    const Manifest::Kernel& kernel = manifest.kernels[number];
    const int64_t count = kernels[number].count;
    const double gflops = static_cast<double>(kernel.flop * count) / time;
    table.rows.push_back({kernel.task, split(kernel.shape, " at ")[0], count, time, time / total, gflops});
    if (!json) table.rows.back().resize(3);
    if (!json)
      table.rows.back().insert(table.rows.back().end(),
                               {format_cost(time, library.unit()),
                                fmt::format("{:4.1f}%", 100 * time / total), fmt::format("{:6.1f}", gflops)});
    // Show no rate: the manifest counts flops at the size that a kernel was tuned at, not at this run's.
    if (!manifest.dims.empty()) table.rows.back().back() = Cell();
  }
  return table;
}

void bench_on_farm(Flags flags) {
  if (flags.profile || !flags.inputs.empty() || !flags.time.empty() || flags.emulate || flags.held)
    throw bad_input(
        "--profile, --input, --time, --held and --emulate go with a library's folder, not with --server");
  if (!flags.job.empty()) {
    flags.job = flags.log.job_id(flags.job);
    take_flags_of_job(flags.model, flags.log, flags.job);
  }
  Client client(flags.log.server.endpoint());
  v1::BuildRequest request = upload_for_build(client, flags.model, {flags.model.wishes()}, "");
  request.set_job(flags.job);
  const v1::BenchReply reply = client.bench(request);
  const v1::BuildSummary& built = reply.summary();
  for (const std::string& note : built.notes()) print_note(note);
  if (flags.json) {
    return print_json(Record{{"median", reply.median()},
                             {"unit", reply.unit()},
                             {"device", reply.device()},
                             {"agent", reply.agent()},
                             {"size", json_or_null(reply.size())},
                             {"tuned", built.tuned()},
                             {"transferred", built.transferred()},
                             {"default", built.untuned()}});
  }
  print_line(fmt::format("median {}{} on {} ({}); {} tuned, {} not tuned",
                         format_cost(reply.median(), reply.unit()), db::at_size(reply.size()), reply.agent(),
                         reply.device(), counted(built.tuned(), "task"),
                         built.untuned() + built.transferred()));
}

void bench_here(const Flags& flags) {
  const ModelFlags& model = flags.model;
  if (model.path.ends_with(".onnx") || model.path.ends_with(".tflite"))
    throw bad_input(
        "a model is timed on a farm, with --server; for this machine, `hone build MODEL -o DIR` first");
  if (!model.devices.empty() || !model.targets.empty() || !flags.job.empty() ||
      !model.options.shapes.empty() || model.options.no_winograd || model.options.precision != "fp32")
    throw bad_input(
        "--device, --target, --job, --shape, --precision and --no-winograd go with a model and --server, not "
        "with a library's folder");
  if (!model.options.signature.empty() || !model.options.max_error.empty() ||
      !model.options.constants.empty() || !model.options.states.empty() || model.options.max_extent ||
      model.options.context || model.options.last_position || !model.options.cache_precision.empty())
    throw bad_input(
        "--signature, --max-error, --constant, --state, --max-extent and the flags of --context go with "
        "a model and --server");
  const double seconds = flags.time.empty() ? 1 : parse_duration(flags.time, "--time");
  const std::map<std::string, int64_t> dims = fixed_sizes(model.options.dims);
  if (flags.emulate && model.threads > 1)
    throw bad_input("--emulate counts what one thread does, so it takes no more --threads");
  LoadedLibrary library(model.path, flags.emulate ? 1 : static_cast<int>(model.threads.value_or(0)),
                        flags.emulate);
  library.require_costs();
  const Manifest& manifest = library.manifest();
  if (flags.held && (!manifest.context || !flags.inputs.empty()))
    throw bad_input("--held goes with a library that was built with --context, and with made-up inputs");
  Inputs inputs = gather_inputs(manifest, flags.inputs, true, dims);
  if (flags.held) inputs = next_inputs(manifest, inputs, *flags.held, new_positions(manifest, inputs));
  const int64_t held =
      manifest.context ? earlier_positions(manifest, inputs).value_or(flags.held.value_or(0)) : 0;
  if (manifest.context) hold_positions(library, inputs, held);
  // A decoder's failed run adds no positions, so for a decoder a failure is an error even on made-up values.
  library.set_inputs({inputs.tensors, inputs.dims, inputs.are_made_up && !manifest.context});
  const auto run = [&](std::vector<double>* steps = nullptr) {
    if (manifest.context) library.rewind(held);
    return library.run(steps);
  };
  const MachineLock quiet(flags.emulate ? Activity::compiling : Activity::timing);
  if (!flags.emulate) run();
  const std::vector<double> times = time_runs(library, seconds, run);
  Record result{{"median", median_of(times)},
                {"min", std::ranges::min(times)},
                {"runs", std::ssize(times)},
                {"unit", library.unit()}};
  if (flags.profile) {
    const std::vector<KernelTime> times_by_kernel = profile(library, seconds, run);
    const Table kernels = kernels_table(library, times_by_kernel, flags.json);
    const Table regions = regions_table(library, times_by_kernel, flags.json);
    result.insert(result.end(), {{"kernels", to_json(kernels)}, {"regions", to_json(regions)}});
    if (!flags.json) print_table(kernels, false);
    if (!flags.json && !regions.rows.empty()) {
      print_line("");
      print_table(regions, false);
    }
  }
  if (manifest.context) {
    run();
    const double of_prompt = median_of(times) / static_cast<double>(new_positions(manifest, inputs));
    const double of_token = median_of(time_tokens(library, inputs, seconds));
    result.insert(result.end(),
                  {{"prompt_cost_per_token", of_prompt}, {"generation_cost_per_token", of_token}});
    if (!flags.emulate)
      result.insert(result.end(), {{"prompt_tokens_per_second", 1e9 / of_prompt},
                                   {"generation_tokens_per_second", 1e9 / of_token}});
    const auto rate = [&](double cost) {
      return flags.emulate ? format_cost(cost, library.unit()) + " a token"
                           : fmt::format("{:.1f} tokens a second", 1e9 / cost);
    };
    if (!flags.json)
      print_line(fmt::format("a prompt of {}: {}; generation: {}", new_positions(manifest, inputs),
                             rate(of_prompt), rate(of_token)));
  }
  if (flags.json) return print_json(result);
  if (flags.emulate) return print_line(format_cost(times[0], library.unit()) + " on one thread, emulated");
  std::string size;
  for (size_t dim = 0; dim < inputs.dims.size(); ++dim)
    size += fmt::format("{} {}={}", dim == 0 ? " at" : ",", manifest.dims[dim].name, inputs.dims[dim]);
  print_line(fmt::format("median {}, fastest {}, of {} runs{}", format_cost(median_of(times), "ns"),
                         format_cost(std::ranges::min(times), "ns"), times.size(), size));
}

}  // namespace

void add_bench(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.add_command("bench", "Time a library here, or a model's build on a farm device",
                                        "hone bench out --profile");
  flags->model.add_to(command, {"DIR", "FOLDER", "The library's folder, or with --server a model", true});
  command.add_flag("--profile", "List the kernels by time", flags->profile);
  command.add({"--input", "NAME=FILE.npy", "An input (default: made-up values)"}, flags->inputs);
  command.add({"--time", "1s", "How long to run it"}, flags->time);
  command.add({"--held", "N", "The positions that a decoder's cache holds before the run (default: none)"},
              flags->held, 0);
  command.add_flag("--emulate", "Count its packets or instructions under qemu", flags->emulate);
  command.add({"--job", "ID", "Use this job's plan, not the newest"}, flags->job);
  flags->log.server.add_to(command,
                           "Build the model from this server's log, and time it on one of its devices");
  command.add_json_flag(flags->json);
  command.on_run([flags] { flags->log.is_remote() ? bench_on_farm(*flags) : bench_here(*flags); });
}

}  // namespace hone::cli
