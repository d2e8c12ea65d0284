// The results of a branch or a loop have buffers of their own (homes), and each path copies its values into
// them. The numbers are blocks:
//
//   If                                        Loop
//   0: ...; go to 1 if it holds, else 2       0: ...; copy the first values; go to 1 if it starts, else 3
//   1: then;      copy; go to 3               1: body; copy to the stacks, at the iteration's row
//   2: otherwise; copy; go to 3               2: copy the next values; count; go to 1 if it continues, else 3
//   3: ...                                    3: ...
#include "compiler/tasks/control_flow.h"

#include <algorithm>

#include "compiler/expr/extents.h"

namespace hone {
namespace {

// The trip count that tuning assumes for a loop whose exit depends on data.
constexpr int64_t kLikelyIterations = 16;

std::vector<Place> add_homes(ProgramWriter& writer, const op::Results& results) {
  std::vector<Place> homes;
  for (const TensorType& type : results.types) homes.push_back(writer.add_place(type, Storage::pinned));
  return homes;
}

// Ends the block, and sets each varying dimension to its actual extent in `values`, which are the values of
// the leading results.
int64_t end_with_extents(ProgramWriter& writer, const op::Results& results, std::span<const Place> values) {
  const int64_t ended = writer.end_block();
  for (size_t k = 0; k < values.size(); ++k) {
    const Shape& shape = results.types[k].shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (std::ranges::count(results.varying, shape[axis]) > 0)
        writer.block(ended).assignments.push_back({shape[axis], values[k].type.shape[axis]});
    }
  }
  return ended;
}

void set_dimension(ProgramWriter& writer, const Expr& dimension, Place value, const std::string& name) {
  if (writer.program().buffers[value.buffer].storage != Storage::temporary || !value.layout.start.is(0))
    value = writer.add_copy(value, {}, name);
  writer.program().buffers[value.buffer].storage = Storage::pinned;
  Block& block = writer.block(writer.end_block());
  block.read = value.buffer;
  block.assignments = {{dimension, value_read()}};
}

std::vector<Place> add_if(ProgramWriter& writer, const Node& node, const std::vector<Place>& inputs,
                          const CachesByResult& caches, const AddGraph& add_graph) {
  const auto& op = std::get<op::If>(node.op);
  std::vector<Place> homes = add_homes(writer, op.results);
  const auto add_branch = [&](const Graph& branch, const std::vector<Place>& own, const Expr& is_taken) {
    const std::vector<Place> values = add_graph(branch, own, caches);
    for (int64_t k = 0; k < std::ssize(values); ++k) {
      if (caches.contains(k)) {
        const bool is_empty = holds_always(!is_taken || writer.program().context->past() < 1);
        homes[k] = settle_in(writer, caches.at(k), values[k], is_empty);
      } else {
        writer.copy_into(values[k], homes[k].buffer, 0, node.name);
      }
    }
    return end_with_extents(writer, op.results, values);
  };
  const auto middle = inputs.begin() + std::ssize(op.then->inputs);
  const int64_t before = writer.end_block();
  const int64_t last_of_then = add_branch(*op.then, {inputs.begin(), middle}, op.condition);
  const int64_t last = add_branch(*op.otherwise, {middle, inputs.end()}, !op.condition);
  writer.block(before).next = select(op.condition, before + 1, last_of_then + 1);
  writer.block(last_of_then).next = last + 1;
  return homes;
}

std::vector<Place> add_loop(ProgramWriter& writer, const Node& node, std::vector<Place> inputs,
                            const AddGraph& add_graph) {
  const auto& op = std::get<op::Loop>(node.op);
  std::vector<Place> homes = add_homes(writer, op.results);
  const std::vector<Place> carried(homes.begin(), homes.begin() + op.carried);
  for (size_t k = 0; k < carried.size(); ++k) writer.copy_into(inputs[k], carried[k].buffer, 0, node.name);
  const int64_t before = end_with_extents(writer, op.results, std::span(inputs).first(carried.size()));
  const Expr repeats = writer.block(before).repeats;
  const bool limit_is_bound = op.limit.defined() && op.limit->range.max <= op.iteration->range.max + 1;
  const Expr most = limit_is_bound ? op.limit : op.iteration + 1;
  writer.block(before + 1).needs_success = !op.continues.is(1) || !limit_is_bound;
  writer.block(before + 1).repeats = repeats * (op.continues.is(1) ? most : min(most, kLikelyIterations));

  std::ranges::copy(carried, inputs.begin());
  for (Place& row : std::span(inputs).subspan(op.carried, op.scanned)) {
    row.layout.start = row.layout.start + op.iteration * row.layout.strides[0];
    row.layout.strides.erase(row.layout.strides.begin());
    row.type.shape.erase(row.type.shape.begin());
  }
  std::vector<Place> values = add_graph(*op.body, inputs, {});
  for (size_t k = carried.size(); k < values.size(); ++k)
    writer.copy_into(values[k], homes[k].buffer, op.iteration * element_count(values[k].type.shape),
                     node.name);
  values.resize(carried.size());
  overwrite(writer, carried, values, node.name);
  const int64_t last = end_with_extents(writer, op.results, values);
  writer.block(last + 1).repeats = repeats;

  // A loop that would exceed its bound sets the counter out of range, which fails the run, and exits.
  const auto decide = [&](Block& block, const Expr& condition, const Expr& done) {
    const Expr wants_more = op.limit.defined() ? condition && done < op.limit : condition;
    block.assignments.push_back({op.iteration, select(wants_more, done, 0)});
    if (op.count.defined())
      block.assignments.push_back({op.count, select(wants_more, op.count->range.max, done)});
    block.next = select(wants_more && done <= op.iteration->range.max, before + 1, last + 1);
  };
  decide(writer.block(before), op.starts, 0);
  decide(writer.block(last), op.continues, op.iteration + 1);
  return homes;
}

}  // namespace

void overwrite(ProgramWriter& writer, const std::vector<Place>& homes, std::vector<Place> values,
               const std::string& name) {
  const auto is_at_home = [&](size_t k) {
    return values[k].buffer == homes[k].buffer && values[k].layout == dense_layout(values[k].type.shape);
  };
  for (size_t k = 0; k < homes.size(); ++k) {
    if (!is_at_home(k) && std::ranges::count(homes, values[k].buffer, &Place::buffer) > 0)
      values[k] = writer.add_copy(values[k], row_major_order(values[k].type.shape.size()), name);
  }
  // No kernel is fused across blocks, so none reads a home after it has changed.
  writer.end_block();
  for (size_t k = 0; k < homes.size(); ++k) {
    if (!is_at_home(k)) writer.copy_into(values[k], homes[k].buffer, 0, name);
  }
}

std::vector<Place> add_control(ProgramWriter& writer, const Node& node, const std::vector<Place>& inputs,
                               const CachesByResult& caches, const AddGraph& add_graph) {
  if (node.as<op::If>() != nullptr) return add_if(writer, node, inputs, caches, add_graph);
  if (node.as<op::Loop>() != nullptr) return add_loop(writer, node, inputs, add_graph);
  set_dimension(writer, std::get<op::SetDimension>(node.op).dimension, inputs[0], node.name);
  return {};
}

}  // namespace hone
