#include "compiler/import/declared_outputs.h"

#include <fmt/format.h>

#include "compiler/expr/rewrite.h"
#include "support/error.h"

namespace hone {

void check_declared_shape(const std::string& output, const DeclaredShape& declared, const Value& value) {
  std::vector<int64_t> least;
  std::vector<int64_t> most;
  for (const Expr& dim : value.writer().graph().dims) {
    least.push_back(dim->range.min);
    most.push_back(dim->range.max);
  }
  const Shape shape = value.shape();
  bool agrees = declared.size() == shape.size();
  std::vector<std::string> words;
  for (const DeclaredExtent& extent : declared) {
    const size_t axis = words.size();
    words.push_back(extent.value >= 0     ? std::to_string(extent.value)
                    : extent.name.empty() ? "?"
                                          : extent.name);
    if (agrees && extent.value >= 0) {
      agrees = evaluate_extent(shape[axis], least) == extent.value &&
               evaluate_extent(shape[axis], most) == extent.value;
    }
  }
  if (agrees) return;
  throw bad_input(fmt::format("output '{}' is declared with the shape [{}], and its node gives {}", output,
                              fmt::join(words, ", "), to_string(value.type())));
}

}  // namespace hone
