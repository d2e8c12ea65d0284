#include "compiler/plan/region.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace hone {

std::string to_string(const Region& region, const Cover& cover) {
  std::string text;
  for (const size_t index : cover) text += (text.empty() ? "" : " ") + region.alternatives[index].name;
  return text;
}

std::optional<Cover> parse_cover(const Region& region, const std::string& text) {
  Cover cover;
  std::vector<int64_t> times(region.readers.size() + 1);
  for (const std::string& name : split(text, " ")) {
    const auto found = std::ranges::find(region.alternatives, name, &Alternative::name);
    if (found == region.alternatives.end()) return {};
    cover.push_back(found - region.alternatives.begin());
    for (const int64_t part : found->parts) ++times[part];
  }
  if (std::ranges::count(times, 1) != std::ssize(times)) return {};
  std::ranges::sort(cover, {}, [&](size_t index) { return region.alternatives[index].parts.back(); });
  return cover;
}

Cover cover_in(const Covers& covers, const Region& region) {
  const auto named = covers.find(region.key);
  if (named == covers.end()) return region.default_cover;
  std::optional<Cover> cover = parse_cover(region, named->second);
  if (!cover) throw bad_input("'" + named->second + "' is no cover of " + region.key);
  return std::move(*cover);
}

std::vector<std::string> tasks_of(const Region& region, const Cover& cover) {
  std::vector<std::string> tasks;
  for (const size_t index : cover)
    std::ranges::copy(region.alternatives[index].tasks, std::back_inserter(tasks));
  return tasks;
}

std::vector<TaskUse> task_uses(std::span<const Region> regions, const Covers& covers) {
  std::vector<TaskUse> uses;
  std::map<std::string, size_t> places;
  for (const Region& region : regions) {
    for (const size_t index : cover_in(covers, region)) {
      const Alternative& alternative = region.alternatives[index];
      for (size_t step = 0; step < alternative.tasks.size(); ++step) {
        const auto [place, is_new] = places.try_emplace(alternative.tasks[step], uses.size());
        TaskUse& use = is_new ? uses.emplace_back(TaskUse{place->first}) : uses[place->second];
        use.count += region.count;
        use.weight += region.weight;
        std::ranges::copy(alternative.nodes[step], std::back_inserter(use.nodes));
      }
    }
  }
  return uses;
}

}  // namespace hone
