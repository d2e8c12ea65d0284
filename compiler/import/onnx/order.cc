#include "compiler/import/onnx/order.h"

#include <fmt/format.h>

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "support/error.h"

namespace hone::onnx_import {
namespace {

// Appends the names that the operation reads, including those that its subgraphs read from enclosing scopes.
void add_reads(const Operation& operation, std::vector<std::string_view>& names) {
  names.insert(names.end(), operation.inputs.begin(), operation.inputs.end());
  for (const auto& attribute : operation.attributes) {
    const auto* branch = std::get_if<std::shared_ptr<const Body>>(&attribute.second);
    if (branch == nullptr) continue;
    std::vector<std::string_view> inner;
    std::set<std::string_view> own;
    for (const Declaration& input : (*branch)->inputs) own.insert(input.name);
    for (const auto& initializer : (*branch)->initializers) own.insert(initializer.first);
    for (const Declaration& output : (*branch)->outputs) inner.push_back(output.name);
    for (const Operation& step : (*branch)->operations) {
      add_reads(step, inner);
      own.insert(step.outputs.begin(), step.outputs.end());
    }
    std::ranges::copy_if(inner, std::back_inserter(names),
                         [&](std::string_view name) { return !own.contains(name); });
  }
}

std::unordered_map<std::string_view, size_t> writers_of(const Body& body) {
  std::set<std::string_view> inputs;
  for (const Declaration& input : body.inputs) {
    if (!inputs.insert(input.name).second) throw bad_input("two inputs are named '" + input.name + "'");
  }
  std::unordered_map<std::string_view, size_t> writers;
  for (size_t i = 0; i < body.operations.size(); ++i) {
    for (const std::string& name : body.operations[i].outputs) {
      if (name.empty()) continue;
      if (!writers.try_emplace(name, i).second || inputs.contains(name) || body.initializers.contains(name)) {
        throw bad_input(
            fmt::format("node '{}' writes '{}', which already has a value", body.operations[i].name, name));
      }
    }
  }
  return writers;
}

}  // namespace

std::vector<const Operation*> order_of(const Body& body) {
  const std::unordered_map<std::string_view, size_t> writers = writers_of(body);
  const size_t count = body.operations.size();
  std::vector<bool> needed(count);
  std::vector<std::vector<size_t>> sources(count);
  std::vector<std::vector<size_t>> readers(count);
  std::vector<size_t> found;
  const auto need = [&](size_t i) {
    if (!needed[i]) found.push_back(i);
    needed[i] = true;
  };
  for (const Declaration& output : body.outputs) {
    if (writers.contains(output.name)) need(writers.at(output.name));
  }
  std::vector<size_t> waiting(count);
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t next = 0; next != found.size();) {
    const size_t i = found[next++];
    std::vector<std::string_view> names;
    add_reads(body.operations[i], names);
    for (const std::string_view name : names) {
      if (!writers.contains(name)) continue;
      need(sources[i].emplace_back(writers.at(name)));
      readers[writers.at(name)].push_back(i);
    }
    waiting[i] = sources[i].size();
    if (waiting[i] == 0) ready.push(i);
  }

  std::vector<const Operation*> order;
  while (!ready.empty()) {
    const size_t i = ready.top();
    ready.pop();
    order.push_back(&body.operations[i]);
    for (const size_t reader : readers[i]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  if (order.size() == found.size()) return order;

  // A stuck node may be downstream of the cycle. Going back through `count` stuck producers ends on it.
  const auto is_stuck = [&](size_t i) { return waiting[i] > 0; };
  size_t stuck = *std::ranges::find_if(found, is_stuck);
  for (size_t step = 0; step < count; ++step) stuck = *std::ranges::find_if(sources[stuck], is_stuck);
  throw bad_input("node '" + body.operations[stuck].name + "' is in a cycle: it needs its own output");
}

}  // namespace hone::onnx_import
