// Inside this folder: all that stands between a model and its library, so that one error can list it.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace hone {

struct Refusal {
  struct Problem {
    std::string place;  // "node 'a' (Conv)"
    std::string cause;
  };

  std::map<std::string, std::vector<std::string>>
      missing;  // The nodes of each operator that is not supported.
  std::vector<Problem> problems;
  std::vector<std::string> unbounded;  // Nodes whose extents depend on data, and need --max-extent.

  // A cause is listed once, at its first place.
  void add(const std::string& place, const std::string& cause);
  // A paragraph for the missing operators, and a line for each problem.
  std::vector<std::string> describe() const;
};

}  // namespace hone
