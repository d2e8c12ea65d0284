// The cheapest covers of a region, given what each of its alternatives costs.
#pragma once

#include <limits>

#include "compiler/plan/region.h"

namespace hone {

// The cost of an alternative that may not be taken.
inline constexpr double kUnusable = std::numeric_limits<double>::infinity();

class CheapestCovers {
 public:
  // `costs` has one entry for each alternative, and the time taken is linear in their number. The region must
  // outlive this object.
  CheapestCovers(const Region& region, std::span<const double> costs);

  // kUnusable if no cover is usable.
  double cost() const { return below_.back().cost; }
  // The cost of the cheapest cover that includes this alternative.
  double cost_with(size_t alternative) const { return with_[alternative]; }

  // These need the matching cost not to be kUnusable. On a tie, the earlier alternative wins.
  Cover cover() const { return cover_with(below_.back().alternative); }
  Cover cover_with(size_t alternative) const;

 private:
  struct Best {
    double cost = kUnusable;
    size_t alternative = 0;
  };

  const Region& region_;
  // For each alternative, the parts outside it whose results it reads.
  std::vector<std::vector<int64_t>> feeders_;
  // For each part: the cheapest cover of its subtree, and that cover's alternative that ends at the part.
  std::vector<Best> below_;
  // For each part: the cheapest cover of all outside its subtree, and that cover's alternative that reads the
  // part.
  std::vector<Best> above_;
  std::vector<double> with_;
};

}  // namespace hone
