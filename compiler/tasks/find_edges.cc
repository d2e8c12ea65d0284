#include "compiler/tasks/step_passes.h"

namespace hone {

std::vector<Edge> find_edges(const Program& program) {
  std::vector<int64_t> uses(program.buffers.size());
  std::vector<int64_t> writer(program.buffers.size(), -1);
  for (size_t step = 0; step < program.steps.size(); ++step) {
    for (const Argument& argument : program.steps[step].arguments) ++uses[argument.buffer];
    writer[program.steps[step].arguments.back().buffer] = static_cast<int64_t>(step);
  }
  std::vector<Edge> edges;
  for (size_t to = 0; to < program.steps.size(); ++to) {
    const Step& reader = program.steps[to];
    for (size_t input = 0; input + 1 < reader.arguments.size(); ++input) {
      const auto& [buffer, byte_offset, shift] = reader.arguments[input];
      if (uses[buffer] != 2 || writer[buffer] < 0 || byte_offset != 0 || shift.defined() ||
          program.buffers[buffer].storage != Storage::temporary ||
          program.steps[writer[buffer]].block != reader.block)
        continue;
      const Operand& written = program.tasks[program.steps[writer[buffer]].task].output;
      const Operand& read = program.tasks[reader.task].inputs[input];
      if (written.type == read.type && written.layout == read.layout)
        edges.push_back({writer[buffer], static_cast<int64_t>(to), static_cast<int64_t>(input)});
    }
  }
  return edges;
}

}  // namespace hone
