// Dynamic programming over the tree of parts, as in instruction selection by tree tiling. For a plain
// sequence of kernels it is a shortest path. An alternative's feeders are the parts outside it whose results
// it reads. below(p) is the least cost of p's subtree, above(p) that of all the other parts, and with(a) that
// of a whole cover that includes a.
//
//   below(p) = min over the alternatives a that end at p of  cost(a) + sum of below(f) over a's feeders f
//   with(a)  = above(end of a) + cost(a) + sum of below(f)
//   above(f) = min over the alternatives a that f feeds of  with(a) - below(f)
//
// For a chain of parts 1 -> 2 -> 3 that cost 4, 2 and 3 apart, with fused(1,2) at 5 and fused(2,3) at 3,
// `below` is 4, 5 and 7. So the cheapest cover is apart(1) fused(2,3), and the cheapest with fused(1,2) costs
// 8.
#include "compiler/plan/covers.h"

#include <algorithm>

namespace hone {

CheapestCovers::CheapestCovers(const Region& region, std::span<const double> costs)
    : region_(region),
      below_(region.readers.size() + 1),
      above_(below_.size()),
      with_(costs.begin(), costs.end()) {
  std::vector<std::vector<int64_t>> writers(below_.size());
  for (int64_t part = 0; part < std::ssize(region.readers); ++part)
    writers[region.readers[part]].push_back(part);
  std::vector<std::vector<size_t>> ending_at(below_.size());
  for (const Alternative& alternative : region.alternatives) {
    ending_at[alternative.parts.back()].push_back(feeders_.size());
    std::vector<int64_t>& feeders = feeders_.emplace_back();
    for (const int64_t part : alternative.parts) {
      std::ranges::copy_if(writers[part], std::back_inserter(feeders), [&](int64_t writer) {
        return std::ranges::count(alternative.parts, writer) == 0;
      });
    }
  }

  for (size_t part = 0; part < below_.size(); ++part) {
    for (const size_t index : ending_at[part]) {
      for (const int64_t feeder : feeders_[index]) with_[index] += below_[feeder].cost;
      if (with_[index] < below_[part].cost) below_[part] = {with_[index], index};
    }
  }
  above_.back().cost = 0;
  for (size_t part = below_.size(); part-- > 0;) {
    for (const size_t index : ending_at[part]) {
      with_[index] += above_[part].cost;
      if (with_[index] == kUnusable) continue;
      for (const int64_t feeder : feeders_[index]) {
        const double rest = with_[index] - below_[feeder].cost;
        if (rest < above_[feeder].cost) above_[feeder] = {rest, index};
      }
    }
  }
}

Cover CheapestCovers::cover_with(size_t alternative) const {
  const auto end_of = [&](size_t index) { return region_.alternatives[index].parts.back(); };
  std::map<int64_t, size_t> by_end{{end_of(alternative), alternative}};
  while (by_end.rbegin()->first + 1 < std::ssize(below_)) {
    const size_t reader = above_[by_end.rbegin()->first].alternative;
    by_end[end_of(reader)] = reader;
  }
  // Feeders come before their readers, so the backward walk also visits each entry that it inserts.
  for (auto entry = by_end.end(); entry != by_end.begin();) {
    for (const int64_t feeder : feeders_[(--entry)->second])
      by_end.try_emplace(feeder, below_[feeder].alternative);
  }
  Cover cover;
  for (const auto& entry : by_end) cover.push_back(entry.second);
  return cover;
}

}  // namespace hone
