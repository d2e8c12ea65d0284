// Inside this folder: the one error for all of a model's unsupported operators.
#pragma once

#include <map>

#include "support/error.h"
#include "support/text.h"

namespace hone {

// The nodes of each operator that is not supported.
using MissingOperators = std::map<std::string, std::vector<std::string>>;

inline void check_none_missing(const MissingOperators& missing) {
  if (missing.empty()) return;
  std::string message = "these operators are not supported:";
  for (const auto& [type, nodes] : missing)
    message.append("\n  ").append(type).append(", in ").append(list_in_words(nodes, 3));
  throw bad_input(message);
}

}  // namespace hone
