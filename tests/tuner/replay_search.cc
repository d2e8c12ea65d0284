// Measures every schedule in a part of one task's space, and replays the search and a random one on those
// costs.
#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <numeric>
#include <random>
#include <set>

#include "device_agent/local_runner.h"
#include "support/error.h"
#include "support/hash.h"
#include "tuner/tuner.h"

namespace hone {
namespace {

constexpr size_t kLeastSchedules = 2000;
constexpr size_t kBatch = 12;
constexpr uint64_t kSeeds = 20;
constexpr double kNear = 1.03;

void keep_defaults(Rule& rule) {
  if (!rule.options.values.empty()) rule.options.values = {rule.options.likeliest};
  for (Rule::Branch& branch : rule.branches) keep_defaults(branch.rule);
}

// Fixes the knobs that matter least at their defaults.
void narrow(TaskSummary& task) {
  const KnobList all = task.space.knobs();
  std::vector<std::string_view> kept;
  for (const auto& knob : all) {
    if (kept.empty() || task.space.only(kept).size() < kLeastSchedules) kept.emplace_back(knob.first);
  }
  std::vector<Decision> decisions = task.space.decisions();
  for (Decision& decision : decisions) {
    if (std::ranges::count(kept, decision.knob) == 0) keep_defaults(decision.rule);
  }
  task.space = Space(decisions);
}

std::vector<Schedule> all_of(const Space& space) {
  std::vector<Schedule> all;
  for (std::optional schedule = space.first(); schedule; schedule = space.next(*schedule))
    all.push_back(*schedule);
  return all;
}

struct Record {
  std::map<Schedule, std::string> code;  // Its hash.
  std::map<std::string, double> costs;   // By code, relative to the default's.
};

// The fastest of many timings is mostly luck, so those near the best are timed again, at length.
Record measure_all(const Compilation& compilation, const TaskSummary& task) {
  Record record;
  std::map<std::string, std::string> objects;
  for (const Schedule& schedule : all_of(task.space)) {
    std::string object = compilation.build_candidate(task.key, schedule);
    record.code[schedule] = sha256(object);
    objects.try_emplace(record.code[schedule], std::move(object));
  }
  LocalRunner runner(sibling_program("hone-runner"));
  const std::string workload = compilation.build_workload(task.key);
  const auto time = [&](const std::vector<std::string>& codes, Effort effort) {
    for (size_t first = 0; first < codes.size(); first += kBatch) {
      const std::span batch = std::span(codes).subspan(first, std::min(kBatch, codes.size() - first));
      runner::Request request{
          workload, 1, effort, {runner::Candidate{objects.at(record.code.at(task.default_schedule))}}};
      for (const std::string& code : batch) request.entries.emplace_back(runner::Candidate{objects.at(code)});
      const std::vector<Verdict> verdicts = std::get<runner::Results>(runner.measure(request)).verdicts;
      for (size_t k = 0; k < batch.size(); ++k) {
        if (verdicts[k + 1].status != TrialStatus::ok)
          throw failure("a schedule failed: " + verdicts[k + 1].detail);
        record.costs[batch[k]] = verdicts[k + 1].cost / verdicts[0].cost;
      }
    }
  };
  std::vector<std::string> codes;
  codes.reserve(objects.size());
  for (const auto& entry : objects) codes.push_back(entry.first);
  time(codes, Effort::quick);
  std::ranges::sort(codes, {}, [&](const std::string& code) { return record.costs.at(code); });
  codes.resize(codes.size() / 10);
  time(codes, Effort::run_off);
  return record;
}

// The file keeps the measurements, so that a changed search meets the same costs.
Record measure_once(const Compilation& compilation, const TaskSummary& task,
                    const std::filesystem::path& file) {
  if (!std::filesystem::exists(file)) {
    const Record record = measure_all(compilation, task);
    std::ofstream out(file);
    for (const auto& [schedule, code] : record.code)
      out << fmt::format("{} {} {}\n", to_json(schedule), code, record.costs.at(code));
  }
  Record record;
  std::ifstream in(file);
  for (std::string schedule, code; in >> schedule >> code;) {
    record.code[parse_schedule(schedule)] = code;
    in >> record.costs[code];
  }
  const auto is_known = [&](const Schedule& schedule) { return record.code.contains(schedule); };
  if (!std::ranges::all_of(all_of(task.space), is_known))
    throw bad_input(file.string() + " holds another space");
  return record;
}

// Counts the trials up to the first that is near the best.
class Replay : public tuner::Builder, public tuner::Measurer, public tuner::History {
 public:
  Replay(const Record& record, double goal) : record_(record), goal_(goal) {}

  double search(const TaskSummary& task, uint64_t seed) {
    tuner::tune({&task, 1}, *this, *this, *this,
                {.trials = std::ssize(record_.code), .seed = seed, .stop = found_.get_token()});
    return trials_;
  }

  double search_randomly(const std::vector<Schedule>& order) {
    std::set<std::string> tried;
    for (const Schedule& schedule : order) {
      if (tried.insert(record_.code.at(schedule)).second) count(schedule);
    }
    return trials_;
  }

  std::vector<tuner::Built> build(const TaskSummary& /*task*/, std::span<const Schedule> schedules) override {
    std::vector<tuner::Built> built;
    for (const Schedule& schedule : schedules) built.push_back({record_.code.at(schedule)});
    return built;
  }
  tuner::Measured measure(const TaskSummary& /*task*/, std::span<const std::string> objects,
                          Effort /*effort*/) override {
    tuner::Measured measured;
    for (const std::string& code : objects) measured.verdicts.push_back({.cost = record_.costs.at(code)});
    return measured;
  }
  tuner::Recollection recall(const TaskSummary& /*task*/) override { return {}; }
  std::vector<tuner::Example> examples() override { return {}; }
  void record_trials(const TaskSummary& /*task*/, std::span<const tuner::Trial> trials) override {
    for (const tuner::Trial& trial : trials) count(trial.schedule);
  }
  void record_winner(const TaskSummary& /*task*/, const tuner::Winner& /*winner*/) override {}

 private:
  void count(const Schedule& schedule) {
    if (found_.stop_requested()) return;
    ++trials_;
    if (record_.costs.at(record_.code.at(schedule)) <= goal_) found_.request_stop();
  }

  const Record& record_;
  double goal_;
  double trials_ = 0;
  std::stop_source found_;
};

void compare(const Compilation& compilation, TaskSummary task, const std::filesystem::path& file) {
  narrow(task);
  const Record record = measure_once(compilation, task, file);
  const double best =
      std::ranges::min_element(record.costs, {}, [](const auto& entry) { return entry.second; })->second;
  double from_default = 0;
  double from_anywhere = 0;
  double random = 0;
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    std::vector<Schedule> order = all_of(task.space);
    std::shuffle(order.begin(), order.end(), std::mt19937_64(seed));
    TaskSummary blind = task;
    blind.default_schedule = order[0];
    from_default += Replay(record, kNear * best).search(task, seed) / kSeeds;
    from_anywhere += Replay(record, kNear * best).search(blind, seed) / kSeeds;
    random += Replay(record, kNear * best).search_randomly(order) / kSeeds;
  }
  fmt::print("{}: {} schedules, {} distinct, the best at {:.3f} of the default\n", task.shape,
             record.code.size(), record.costs.size(), best);
  fmt::print(
      "mean trials to within 3%: {:.1f} from the default, {:.1f} from a random start, {:.1f} at random\n",
      from_default, from_anywhere, random);
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  using namespace hone;
  try {
    if (argc != 4)
      throw bad_input("usage: replay-search MODEL SHAPE FILE, with a shape that `hone tasks MODEL` lists");
    const Compilation compilation(argv[1], {}, {parse_target("host")});
    const auto task = std::ranges::find(compilation.tasks(), argv[2], &TaskSummary::shape);
    if (task == compilation.tasks().end()) throw bad_input(std::string("no task has the shape ") + argv[2]);
    compare(compilation, *task, argv[3]);
  } catch (const std::exception& error) {
    std::fputs((std::string(error.what()) + "\n").c_str(), stderr);
    return 1;
  }
}
