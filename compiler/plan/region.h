// A model is cut into regions. A region's parts are its kernels as they would run apart, and each of its
// alternatives computes some of those parts another way. A cover picks alternatives that compute every part
// exactly once. For a pointwise, a depthwise and a pointwise convolution, these are three of the covers:
//
//   apart(1) apart(2) apart(3)        fused(1,2) apart(3)        fused(1,2,3)
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace hone {

struct Alternative {
  std::string name;                             // Unique in its region, and without spaces.
  std::vector<int64_t> parts;                   // Rising. Each but the last is read by another of them.
  std::vector<std::string> tasks;               // The keys of its steps, in the order that they run.
  std::vector<std::vector<std::string>> nodes;  // For each step, those of every use of the region.
};

// Indices of a region's alternatives, in the order of their last parts.
using Cover = std::vector<size_t>;

// Equal regions of a model are one, as equal kernels are one task. With dynamic dimensions, each size that is
// tuned has a region of its own.
struct Region {
  std::string key;
  std::string shape;  // For people.
  // The parts form a tree. This has, for each part but the last, the later part that reads its result.
  std::vector<int64_t> readers;
  std::vector<Alternative> alternatives;
  Cover default_cover;  // The best that a rule can guess.
  int64_t count = 0;    // Uses in the model.
  double weight = 0;    // What its cost counts for in the model's: `count`, unless there are several sizes.

  bool has_choice() const { return alternatives.size() > 1; }
};

// The alternatives' names, with spaces between them.
std::string to_string(const Region& region, const Cover& cover);
// Nothing unless the names are the region's, and compute each part once.
std::optional<Cover> parse_cover(const Region& region, const std::string& text);

// Covers as text, by their regions' keys. A region that it lacks takes its default.
using Covers = std::map<std::string, std::string>;

// Text that is no cover of the region is bad input.
Cover cover_in(const Covers& covers, const Region& region);

// The keys of the cover's steps.
std::vector<std::string> tasks_of(const Region& region, const Cover& cover);

struct TaskUse {
  std::string task;
  int64_t count = 0;
  double weight = 0;
  std::vector<std::string> nodes;
};

// Each task that runs under these covers, in the order of first use.
std::vector<TaskUse> task_uses(std::span<const Region> regions, const Covers& covers);

}  // namespace hone
