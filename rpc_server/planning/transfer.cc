#include "rpc_server/planning/transfer.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

// How unlike two tasks are. A trait that only one of them has means that they are different sorts of kernel.
double distance_between(const Traits& a, const Traits& b) {
  constexpr double kUnlike = 8;
  double distance = 0;
  for (const auto& [name, value] : a)
    distance += b.contains(name) ? std::abs(std::log2(value / b.at(name))) : kUnlike;
  for (const auto& trait : b) distance += a.contains(trait.first) ? 0 : kUnlike;
  return distance;
}

double distance_between(const db::Setting& a, const db::Setting& b) {
  return (a.device == b.device ? 0 : 0.5) + (a.target == b.target ? 0 : 4) +
         std::abs(std::log2(static_cast<double>(a.threads) / static_cast<double>(b.threads))) / 2;
}

}  // namespace

std::vector<TransferredSchedule> find_transfers(const db::Log& log, const TaskSummary& task,
                                                const db::Setting& setting, Sources sources, size_t limit) {
  std::vector<std::pair<double, db::Precedent>> ranked;
  for (db::Precedent& winner :
       log.winners_like(task.kind, task.flop, sources == Sources::to_build ? setting.target : "")) {
    const double apart = distance_between(setting, winner.setting);
    const bool current = winner.setting.codegen_version == setting.codegen_version;
    if (current ? winner.task == task.key && apart == 0 : sources == Sources::to_build) continue;
    ranked.emplace_back(apart + distance_between(task.traits, parse_traits(winner.traits)),
                        std::move(winner));
  }
  std::ranges::sort(ranked, {},
                    [](const auto& entry) { return std::tie(entry.first, entry.second.schedule); });
  std::vector<TransferredSchedule> transfers;
  for (const auto& [distance, winner] : ranked) {
    if (transfers.size() == limit) break;
    const Schedule schedule = task.space.adapt(parse_schedule(winner.schedule));
    if (std::ranges::count(transfers, schedule, &TransferredSchedule::schedule) == 0)
      transfers.push_back({schedule, distance});
  }
  return transfers;
}

}  // namespace hone
