// Inside this folder: control operators and state as a program's blocks.
#pragma once

#include "compiler/tasks/program_writer.h"

namespace hone {

// Adds the steps of a graph whose inputs lie at these places, and gives the places of its outputs.
using AddGraph = std::function<std::vector<Place>(const Graph& graph, const std::vector<Place>& inputs)>;

// Gives the places of an If's or a Loop's results, and none for a SetDimension.
std::vector<Place> add_control(ProgramWriter& writer, const Node& node, const std::vector<Place>& inputs,
                               const AddGraph& add_graph);

// Copies each of `values` over its match in `homes`, in a block of their own. A value may be a view of any
// home.
void overwrite(ProgramWriter& writer, const std::vector<Place>& homes, std::vector<Place> values,
               const std::string& name);

}  // namespace hone
