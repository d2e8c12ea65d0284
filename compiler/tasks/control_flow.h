// Inside this folder: control operators and state as a program's blocks.
#pragma once

#include <map>

#include "compiler/tasks/caches.h"
#include "compiler/tasks/program_writer.h"

namespace hone {

// The caches that some of a graph's outputs, or of an If's results, are the next contents of. By their
// number.
using CachesByResult = std::map<int64_t, Cache>;

// Adds the steps of a graph whose inputs lie at these places, and gives the places of its outputs.
using AddGraph = std::function<std::vector<Place>(const Graph& graph, const std::vector<Place>& inputs,
                                                  const CachesByResult& caches)>;

// Gives the places of an If's or a Loop's results, and none for a SetDimension.
std::vector<Place> add_control(ProgramWriter& writer, const Node& node, const std::vector<Place>& inputs,
                               const CachesByResult& caches, const AddGraph& add_graph);

// Copies each of `values` over its match in `homes`, in a block of their own. A value may be a view of any
// home.
void overwrite(ProgramWriter& writer, const std::vector<Place>& homes, std::vector<Place> values,
               const std::string& name);

}  // namespace hone
