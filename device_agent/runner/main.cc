// hone-runner: the process that loads, checks and times generated code. protocol.h says how it is driven.
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <list>

#include "device_agent/runner/blame.h"
#include "device_agent/runner/sandbox.h"
#include "device_agent/runner/subjects.h"
#include "device_agent/runner/timing.h"
#include "support/error.h"

namespace hone::runner {
namespace {

constexpr int64_t kCachedBytes = int64_t{128} << 20;
constexpr int64_t kLeastBytes = kCachedBytes / 256;  // Each also keeps a file open.
constexpr double kWorkloadPatience = 600;

constexpr TimingPlan kQuick{0.012, 3, 9};
constexpr TimingPlan kRunOff{0.06, 9, 41};
constexpr TimingPlan kWholeModel{0.5, 5, 201};

class Runner {
 public:
  Results answer(const Request& request) {
    announce(kWorkload, kWorkloadPatience);
    Workload& workload = find_workload(request.workload);
    const bool whole_model = workload.description().reference == nullptr;
    if (whole_model) {
      workload.forget_outputs();
    } else if (!workload.knows_outputs()) {
      accept(*load_reference(workload, bench_, request.threads), workload);
    }

    Results results{std::vector<Verdict>(request.entries.size())};
    std::vector<std::unique_ptr<Subject>> subjects;
    std::vector<int32_t> entries;
    for (int32_t entry = 0; entry < std::ssize(request.entries); ++entry) {
      announce(entry, workload.knows_outputs() ? patience_for(workload) : kWorkloadPatience);
      std::unique_ptr<Subject> subject = check(request, entry, workload, results.verdicts[entry]);
      if (!subject) continue;
      subjects.push_back(std::move(subject));
      entries.push_back(entry);
    }

    announce(kWorkload, kWorkloadPatience);
    const TimingPlan plan = whole_model ? kWholeModel : request.effort == Effort::quick ? kQuick : kRunOff;
    const Timings timings = time_rivals(subjects.size(), plan, [&](size_t rival, int times) {
      watch_quietly(entries[rival], patience_for(workload));
      for (int i = 0; i < times; ++i) subjects[rival]->run_timed();
    });
    stop_watching();
    for (size_t rival = 0; rival < entries.size(); ++rival)
      results.verdicts[entries[rival]] = {.cost = timings.seconds[rival] * 1e9,
                                          .peak = timings.peak * request.threads / 1e9};
    return results;
  }

 private:
  // A candidate far slower than the plain reference is as good as hung.
  static double patience_for(const Workload& workload) { return 3 + 20 * workload.reference_seconds(); }

  static void accept(Subject& reference, Workload& workload) {
    workload.poison_outputs();
    const double start = now_seconds();
    if (const std::optional<std::string> fault = reference.run_checked())
      throw failure("the reference failed: " + *fault);
    workload.accept_outputs(now_seconds() - start);
  }

  // Null, and the reason in `verdict`, unless the entry is right.
  std::unique_ptr<Subject> check(const Request& request, int32_t entry, Workload& workload,
                                 Verdict& verdict) {
    std::unique_ptr<Subject> subject;
    try {
      subject = load_entry(request.entries[entry], workload, bench_, request.threads);
    } catch (const Error& error) {
      if (!workload.knows_outputs()) throw;
      verdict = {TrialStatus::build_failed, error.what()};
      return nullptr;
    }
    if (!workload.knows_outputs()) {
      accept(*subject, workload);
      return subject;
    }
    workload.poison_outputs();
    std::optional<std::string> fault = subject->run_checked();
    if (!fault) fault = workload.find_fault();
    if (!fault) return subject;
    verdict = {TrialStatus::wrong_result, *fault};
    return nullptr;
  }

  // The least recently used go when there are too many bytes.
  Workload& find_workload(const std::string& object) {
    const auto known = std::ranges::find(cache_, object, &Cached::first);
    if (known != cache_.end()) {
      cache_.splice(cache_.begin(), cache_, known);
      return cache_.front().second;
    }
    cache_.emplace_front(object, object);
    int64_t bytes = 0;
    auto end = cache_.begin();
    while (end != cache_.end() && bytes < kCachedBytes)
      bytes += std::max((end++)->second.bytes(), kLeastBytes);
    cache_.erase(end, cache_.end());
    return cache_.front().second;
  }

  using Cached = std::pair<std::string, Workload>;

  Bench bench_;
  std::list<Cached> cache_;
};

// Why no request may be served, if so.
std::string confine(const Confinement& confinement) {
  try {
    enter_sandbox(confinement.memory_bytes, confinement.folder);
  } catch (const Error& error) {
    if (confinement.optional == 0)
      return error.what() + std::string("; --allow-unconfined runs it all the same");
  }
  return "";
}

void serve() {
  start_reporting();
  const std::optional<Message> first = read_message(STDIN_FILENO);
  if (!first) return;
  const std::string obstacle = confine(std::get<Confinement>(*first));
  Runner runner;
  while (const std::optional<Message> message = read_message(STDIN_FILENO)) {
    Message answer = Refusal{obstacle};
    try {
      if (obstacle.empty()) answer = runner.answer(std::get<Request>(*message));
    } catch (const Error& error) {
      stop_watching();
      answer = Refusal{error.what()};
    }
    if (!write_message(message_descriptor(), answer)) return;
  }
}

}  // namespace
}  // namespace hone::runner

int main(int argc, char** /*argv*/) {
  if (argc > 1 || isatty(STDIN_FILENO) != 0) {
    std::cerr << "hone-runner is started by hone-agent, and takes no arguments.\n";
    return 2;
  }
  try {
    hone::runner::serve();
  } catch (const std::exception& error) {
    std::cerr << "hone-runner: " << error.what() << "\n";
    return 1;
  }
}
