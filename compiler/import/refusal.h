// Inside this folder: collects every reason why a model cannot be imported, so that one error lists them.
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

  // Records a problem. A repeated cause is listed only for the first place where it occurs.
  void add(const std::string& place, const std::string& cause);
  // A paragraph for the missing operators, and a line for each problem.
  std::vector<std::string> describe() const;
};

}  // namespace hone
