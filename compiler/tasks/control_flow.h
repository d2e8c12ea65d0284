// Inside this folder: control operators and state as a program's blocks.
#pragma once

#include <map>

#include "compiler/tasks/caches.h"
#include "compiler/tasks/program_writer.h"

namespace hone {

// Maps the index of a graph's output, or of an If's result, to the cache that it updates.
using CachesByResult = std::map<int64_t, Cache>;

// Adds the steps of a graph whose inputs lie at these places, and gives the places of its outputs.
using AddGraph = std::function<std::vector<Place>(const Graph& graph, const std::vector<Place>& inputs,
                                                  const CachesByResult& caches)>;

// Gives the places of an If's or a Loop's results, and none for a SetDimension.
std::vector<Place> add_control(ProgramWriter& writer, const Node& node, const std::vector<Place>& inputs,
                               const CachesByResult& caches, const AddGraph& add_graph);

// A parallel assignment: copies values[k] to homes[k], in a new block. A home is the buffer of a loop-carried
// value or of a state, and a value may be a view of any home.
void overwrite(ProgramWriter& writer, const std::vector<Place>& homes, std::vector<Place> values,
               const std::string& name);

}  // namespace hone
