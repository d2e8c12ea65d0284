// Inside this folder: a decoder's caches, which stay in the session and grow in place.
//
// A cache's buffer has the strides of its largest shape. So the past positions, the new ones and all of them
// are three views of it, and the concat that joins the first two only has to write the new ones.
#pragma once

#include "compiler/tasks/program_writer.h"

namespace hone {

struct Cache {
  std::string name;   // Of the model's output for this cache.
  Place held;         // What earlier runs have written.
  int64_t axis = -1;  // The sequence axis, or -1 for a cross-attention cache.
};

Cache add_cache(ProgramWriter& writer, const Port& input, const TensorType& type, const std::string& output);

// Whether a concat of these parts only appends the run's positions to the cache.
bool appends_to(const Cache& cache, const Context& context, const op::Concat& concat,
                const std::vector<Place>& parts);

// Adds a step that appends the run's new positions, and returns the place of the past and new ones together.
Place append_to(ProgramWriter& writer, const Cache& cache, const Place& fresh, const std::string& name);

// Makes `value` the cache's contents after the run, and returns their place. `is_empty` says that this code
// runs only while the cache is empty. Otherwise the value must already lie in the cache, because rewinding
// the session could not undo a change to past positions.
Place settle_in(ProgramWriter& writer, const Cache& cache, const Place& value, bool is_empty);

}  // namespace hone
