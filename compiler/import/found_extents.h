// Inside this folder: represents data-dependent extents as found dimensions (graph.h).
#pragma once

#include "compiler/import/value.h"

namespace hone {

// Adds a found dimension, named after the node that is being imported. Its upper bound is `most`, or without
// that comes from --max-extent, and is never below `at_least`.
Expr add_found_dimension(GraphWriter& writer, SizeRule::Origin origin, std::optional<int64_t> most,
                         int64_t at_least = 1);

// Each element of an integer tensor as an extent. An element that depends on data is left undefined.
std::vector<Expr> known_extents_in(const Value& integers);

// One element of an integer tensor as an extent. If it depends on data, it becomes a found dimension, and a
// value below 0 or above `most` fails the run.
Expr extent_in(const Value& integers, int64_t position = 0, std::optional<int64_t> most = {});

// Converts a one-element bool tensor to a condition over dimensions.
Expr condition_in(const Value& flag);

// Fails the run unless the one-element bool tensor is true.
void check_at_run_time(const Value& flag, Requirement requirement);

// Fails the run unless a condition over dimensions holds. Operators use it for constraints on their shapes.
void check_at_run_time(GraphWriter& writer, const Expr& condition);

// Substitutes extents for dimensions in the value's shape, and in its elements if those are extents. Each
// extent must equal its dimension in every run that succeeds.
Value with_extents(const Value& value, const SizeOfDims& equal_extents);

// Like `reshape`, but element counts that depend on data and may differ are compared at run time.
Value reshape_checked(const Value& value, const Shape& shape);

bool depends_on_data(const Graph& graph, const Expr& extent);

}  // namespace hone
