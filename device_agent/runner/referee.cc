#include "device_agent/runner/referee.h"

#include <algorithm>

#include "device_agent/runner/blame.h"
#include "device_agent/runner/timing.h"
#include "support/error.h"

namespace hone::runner {
namespace {

constexpr int64_t kCachedBytes = int64_t{128} << 20;
// The least that a cached workload counts as, since each also keeps code loaded.
constexpr int64_t kLeastBytes = kCachedBytes / 256;
constexpr double kWorkloadPatience = 600;

constexpr TimingPlan kQuick{0.012, 3, 9};
constexpr TimingPlan kRunOff{0.06, 9, 41};
constexpr TimingPlan kWholeModel{0.5, 5, 201};
// A phone's cores idle while each command travels. Its frequency governor averages their load over up to 20
// ms, so a shorter sample would run at a low clock. A DSP needs no long samples: a power vote fixes its
// clocks.
constexpr double kSampleSecondsOfAPhone = 0.025;

// An entry's timeout, in seconds. A candidate that is far slower than the naive reference counts as hung.
// Code that is sent to a remote probe, or that a GPU's driver compiles, takes longer to load.
double patience_for(const Workload& workload, const Probe& probe) {
  if (!workload.knows_outputs()) return kWorkloadPatience;
  return (probe.is_here() && !probe.is_gpu() ? 3 : 20) + 20 * workload.reference_seconds();
}

void accept(Subject& reference, Workload& workload) {
  workload.poison_outputs(workload.for_checking());
  const double start = now_seconds();
  const Subject::Check check = reference.run_checked(workload.for_checking());
  if (check.fault) throw failure("the reference failed: " + *check.fault);
  workload.accept_outputs(now_seconds() - start, check.met_bad_input);
}

Verdict judge(Subject& subject, const Workload& workload, const Operands& set) {
  workload.poison_outputs(set);
  Subject::Check check = subject.run_checked(set);
  if (workload.mend_inputs(set)) check.fault = "it wrote to an input";
  if (!check.fault) check.fault = workload.find_fault(set);
  if (!check.fault && check.met_bad_input != workload.has_bad_input())
    check.fault =
        check.met_bad_input ? "it reported bad input, and there is none" : "it overlooked bad input";
  return check.fault ? Verdict{TrialStatus::wrong_result, *check.fault} : Verdict{.cost = check.cost};
}

}  // namespace

Results Referee::answer(const Request& request) {
  announce(kWorkload, kWorkloadPatience);
  Workload& workload = find_workload(request.workload, request.threads);
  const bool whole_model = workload.reference() == 0;
  if (whole_model) {
    workload.forget_outputs();
  } else if (!workload.knows_outputs()) {
    accept(*load_reference(workload, bench_, request.threads), workload);
  }

  Results results{std::vector<Verdict>(request.entries.size())};
  std::vector<std::unique_ptr<Subject>> subjects;
  std::vector<int32_t> entries;
  for (int32_t entry = 0; entry < std::ssize(request.entries); ++entry) {
    std::unique_ptr<Subject> subject = check(request, entry, workload, results.verdicts[entry]);
    const auto* library = std::get_if<Library>(&request.entries[entry]);
    if (subject && probe_.has(PROBE_COUNTS) && library != nullptr && library->steps > 0) {
      subject->run_timed(1);
      results.verdicts[entry].step_costs = subject->step_costs();
    }
    if (!subject || probe_.has(PROBE_COUNTS)) continue;
    subjects.push_back(std::move(subject));
    entries.push_back(entry);
  }

  announce(kWorkload, kWorkloadPatience);
  TimingPlan plan = whole_model ? kWholeModel : request.effort == Effort::quick ? kQuick : kRunOff;
  if (!probe_.is_here() && !probe_.has(PROBE_IS_HEXAGON)) plan.sample_seconds = kSampleSecondsOfAPhone;
  const Timings timings = time_rivals(subjects.size(), plan, [&](size_t rival, int times) {
    watch_quietly(entries[rival], patience_for(workload, probe_));
    return subjects[rival]->run_timed(times) / 1e9;
  });
  stop_watching();
  const double peak = probe_.is_here() && !on_gpu_ ? timings.peak * request.threads / 1e9 : 0;
  for (size_t rival = 0; rival < entries.size(); ++rival)
    results.verdicts[entries[rival]] = {
        .cost = timings.seconds[rival] * 1e9, .peak = peak, .step_costs = subjects[rival]->step_costs()};
  return results;
}

// Hexagon's kernels have a separate code path for aligned operands, so they are checked on the aligned set
// too. On an emulator that second check also gives the cost, because counts are exact.
std::unique_ptr<Subject> Referee::check(const Request& request, int32_t entry, Workload& workload,
                                        Verdict& verdict) {
  std::unique_ptr<Subject> subject;
  const bool loads_long =
      (!probe_.is_here() || on_gpu_) && std::holds_alternative<Library>(request.entries[entry]);
  announce(entry, loads_long ? kWorkloadPatience : patience_for(workload, probe_));
  try {
    subject = load_entry(request.entries[entry], workload, bench_, request.threads);
  } catch (const NoRoom&) {
    throw;
  } catch (const Error& error) {
    if (!workload.knows_outputs()) throw;
    verdict = {TrialStatus::build_failed, error.what()};
    return nullptr;
  }
  if (loads_long) announce(entry, patience_for(workload, probe_));
  if (workload.knows_outputs()) {
    verdict = judge(*subject, workload, workload.for_checking());
  } else {
    accept(*subject, workload);
  }
  if (verdict.status == TrialStatus::ok && (probe_.has(PROBE_IS_HEXAGON) || probe_.has(PROBE_COUNTS)))
    verdict = judge(*subject, workload, workload.for_timing());
  return verdict.status == TrialStatus::ok ? std::move(subject) : nullptr;
}

// Evicts the least recently used workloads once the cache is over kCachedBytes.
Workload& Referee::find_workload(const std::string& object, int threads) {
  const auto known = std::ranges::find(cache_, std::pair(object, threads), &Cached::first);
  if (known != cache_.end()) {
    cache_.splice(cache_.begin(), cache_, known);
    return cache_.front().second;
  }
  cache_.emplace_front(std::piecewise_construct, std::forward_as_tuple(object, threads),
                       std::forward_as_tuple(probe_, object, threads));
  int64_t bytes = 0;
  auto end = cache_.begin();
  while (end != cache_.end() && bytes < kCachedBytes) bytes += std::max((end++)->second.bytes(), kLeastBytes);
  cache_.erase(end, cache_.end());
  return cache_.front().second;
}

}  // namespace hone::runner
