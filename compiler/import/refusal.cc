#include "compiler/import/refusal.h"

#include <algorithm>

#include "support/text.h"

namespace hone {

void Refusal::add(const std::string& place, const std::string& cause) {
  constexpr size_t kMostProblems = 20;
  if (problems.size() < kMostProblems && std::ranges::count(problems, cause, &Problem::cause) == 0)
    problems.push_back({place, cause});
}

std::vector<std::string> Refusal::describe() const {
  std::vector<std::string> parts;
  if (!missing.empty()) parts.emplace_back("these operators are not supported:");
  for (const auto& [type, nodes] : missing)
    parts.back().append("\n  ").append(type).append(", in ").append(list_in_words(nodes, 3));
  for (const auto& [place, cause] : problems)
    parts.push_back(place.empty() ? cause : std::string(place).append(": ").append(cause));
  return parts;
}

}  // namespace hone
