// Inside this folder: extents that depend on data, as found dimensions (graph.h).
#pragma once

#include "compiler/import/value.h"

namespace hone {

// It is named after the node that is being imported. With no `most`, its bound is --max-extent, or `at_least`
// if that is more.
Expr add_found_dimension(GraphWriter& writer, SizeRule::Origin origin, std::optional<int64_t> most,
                         int64_t at_least = 1);

// Each of some integers as an extent, or undefined where it depends on data.
std::vector<Expr> known_extents_in(const Value& integers);

// One of some integers as an extent. If it depends on data, a value below 0 or above `most` fails the run.
Expr extent_in(const Value& integers, int64_t position = 0, std::optional<int64_t> most = {});

// A bool with one element as a condition over dimensions.
Expr condition_in(const Value& flag);

// Fails the run unless a bool with one element is true.
void check_at_run_time(const Value& flag, Requirement requirement);

// The same for a condition over dimensions, which an operator needs of its shapes.
void check_at_run_time(GraphWriter& writer, const Expr& condition);

// The value with these extents in the place of those dimensions, which they equal in every run that succeeds.
Value with_extents(const Value& value, const SizeOfDims& equal_extents);

// As `reshape`. Where the counts depend on data and may differ, they are compared at run time.
Value reshape_checked(const Value& value, const Shape& shape);

bool depends_on_data(const Graph& graph, const Expr& extent);

}  // namespace hone
