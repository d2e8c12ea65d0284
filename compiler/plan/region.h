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
  std::vector<int64_t> parts;                   // Ascending. Each but the last is read by another of them.
  std::vector<std::string> tasks;               // The keys of its steps, in the order that they run.
  std::vector<std::vector<std::string>> nodes;  // For each step, its nodes' names in every use of the region.
};

// Indices of a region's alternatives, in the order of their last parts.
using Cover = std::vector<size_t>;

// A model's identical regions share one Region, as identical kernels share one task. With dynamic dimensions,
// each size that is tuned has its own region.
struct Region {
  std::string key;
  std::string shape;  // For people.
  // The parts form a tree. This has, for each part but the last, the later part that reads its result.
  std::vector<int64_t> readers;
  std::vector<Alternative> alternatives;
  Cover default_cover;  // Chosen by rule, without measuring.
  int64_t count = 0;    // Uses in the model.
  double weight = 0;    // Multiplies its cost in the model's total. It is `count` if one size is tuned.

  bool has_choice() const { return alternatives.size() > 1; }
};

// The alternatives' names, with spaces between them.
std::string to_string(const Region& region, const Cover& cover);
// Returns nothing unless the names are alternatives of the region, and compute each part exactly once.
std::optional<Cover> parse_cover(const Region& region, const std::string& text);

// Maps a region's key to its cover, as text. A region that is missing takes its default cover.
using Covers = std::map<std::string, std::string>;

// The region's cover. Text that is not a valid cover of it is bad input.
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
