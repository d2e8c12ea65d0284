// usage: pack-trials MODEL TARGET PRECISION COUNT FOLDER
// For scripts/gpu-check. Writes the workload of the model's heaviest task, and as many candidates: the
// default, and others near it. It prints what the log needs to know of them.
#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "compiler/library/compilation.h"
#include "support/files.h"
#include "support/hash.h"
#include "support/version.h"

namespace hone {
namespace {

using Json = nlohmann::ordered_json;

Schedule mutated(Schedule schedule, const Space& space, std::mt19937& random) {
  for (auto changes = 1 + random() % 4; changes > 0; --changes) {
    // The nearest neighbours come first, about two for each knob.
    const std::vector<Schedule> near = space.neighbours(schedule);
    if (!near.empty()) schedule = near[random() % std::min(near.size(), 2 * schedule.values.size())];
  }
  return schedule;
}

Json pack(const Compilation& compilation, size_t count, const std::filesystem::path& folder) {
  const TaskSummary task = std::ranges::max(compilation.tasks(), {}, &TaskSummary::flop);
  write_file(folder / "workload", compilation.build_workload(task.key));
  Json candidates = Json::array();
  std::set<Schedule> tried;
  std::set<std::string> hashes;
  std::mt19937 random(count);
  Schedule schedule = task.default_schedule;
  for (size_t turn = 0; turn < 20 * count && candidates.size() < count; ++turn) {
    const std::string object =
        tried.insert(schedule).second ? compilation.build_candidate(task.key, schedule) : "";
    if (!object.empty() && hashes.insert(sha256(object)).second) {
      write_file(folder / sha256(object), object);
      candidates.push_back({{"schedule", Json::parse(to_json(schedule))}, {"code_hash", sha256(object)}});
    }
    schedule = mutated(task.default_schedule, task.space, random);
  }
  return {{"task",
           {{"key", task.key},
            {"kind", task.kind},
            {"shape", task.shape},
            {"layout", task.layout},
            {"flop", task.flop},
            {"traits", Json::parse(to_json(task.traits))}}},
          {"bytes", task.bytes},
          {"knobs", Json::parse(to_json(task.space.knobs()))},
          {"codegen_version", kCodegenVersion},
          {"hone_version", version()},
          {"candidates", candidates}};
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  try {
    const hone::Target target = hone::parse_target(words.at(2));
    const hone::Compilation compilation(words[1], {.precision = words.at(3)},
                                        {target, target.multiprocessors});
    std::cout << hone::pack(compilation, std::stoul(words.at(4)), words.at(5)) << "\n";
  } catch (const std::exception& error) {
    std::cerr << "pack-trials: " << error.what() << "\n";
    return 1;
  }
}
