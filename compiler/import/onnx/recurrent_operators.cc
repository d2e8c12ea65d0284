// RNN, GRU and LSTM, as one loop for each direction. The input projections of all time steps are one matmul
// before the loop.
#include <algorithm>
#include <cctype>

#include "compiler/graph/functions.h"
#include "compiler/import/control_flow.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/safeguards.h"

namespace hone::onnx_import {
namespace {

using Activation = std::function<Value(const Value&)>;

// The hidden state, followed for an LSTM by the cell state.
using State = std::vector<Value>;

// Each activation that has parameters consumes the next values of activation_alpha and activation_beta.
std::vector<Activation> read_activations(const Call& c, const std::vector<std::string>& defaults,
                                         int64_t directions) {
  std::vector<std::string> names =
      c.has("activations") ? c.get<std::vector<std::string>>("activations") : defaults;
  if (!c.has("activations") && directions == 2) names.insert(names.end(), defaults.begin(), defaults.end());
  if (names.size() < defaults.size() * directions) throw bad_input("it has too few activations");
  std::map<std::string, size_t> taken;
  const auto next = [&](const char* attribute, double otherwise) {
    const std::vector<double> values =
        c.has(attribute) ? c.get<std::vector<double>>(attribute) : std::vector<double>();
    return c[0].scalar(taken[attribute] < values.size() ? values[taken[attribute]++] : otherwise);
  };
  const auto alpha = [&](double otherwise) { return next("activation_alpha", otherwise); };
  const auto beta = [&](double otherwise) { return next("activation_beta", otherwise); };

  std::vector<Activation> functions;
  for (std::string name : names) {
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
    Activation f;
    if (std::ranges::count(std::vector<std::string>{"relu", "tanh", "sigmoid", "softsign", "softplus"},
                           name) > 0)
      f = [name](const Value& x) { return call(name, {x}); };
    if (name == "affine") f = [a = alpha(1), b = beta(0)](const Value& x) { return x * a + b; };
    if (name == "leakyrelu") f = [a = alpha(0.01)](const Value& x) { return call("prelu", {x, a}); };
    if (name == "scaledtanh")
      f = [a = alpha(1), b = beta(1)](const Value& x) { return a * call("tanh", {x * b}); };
    if (name == "hardsigmoid")
      f = [a = alpha(0.2), b = beta(0.5)](const Value& x) {
        return add_node(clip_function(x.dtype(), 0, 1), {x * a + b});
      };
    if (name == "thresholdedrelu")
      f = [a = alpha(1)](const Value& x) { return call("where", {call("greater", {x, a}), x, x.scalar(0)}); };
    if (name == "elu")
      f = [a = alpha(1)](const Value& x) {
        return call("where", {call("less", {x, x.scalar(0)}), a * (call("exp", {x}) - x.scalar(1)), x});
      };
    if (!f) throw bad_input("the activation '" + name + "' is not supported");
    functions.push_back(f);
  }
  return functions;
}

// One direction's parameters.
struct Cell {
  const Call& c;
  Expr size;
  Value recurrence;       // [gates * size, size]
  Value recurrence_bias;  // [gates * size]
  Value peepholes;
  std::vector<Activation> functions;

  Value gate(const Value& all, int64_t number, int64_t axis = -1) const {
    return slice(all, axis, size * number, size);
  }
  Value recur(const Value& hidden, int64_t first, int64_t count) const {
    const auto part = [&](const Value& all) { return slice(all, 0, size * first, size * count); };
    return add_node(op::MatMul{false, true}, {hidden, part(recurrence)}) + part(recurrence_bias);
  }
  Value activate(size_t function, const Value& x) const {
    const double limit = c.real("clip", 0);
    return functions[function](limit > 0 ? add_node(clip_function(x.dtype(), -limit, limit), {x}) : x);
  }
};

State rnn_step(const Cell& cell, const Value& x, const State& state) {
  return {cell.activate(0, cell.recur(state[0], 0, 1) + x)};
}

State gru_step(const Cell& cell, const Value& x, const State& state) {
  const Value& hidden = state[0];
  const Value gates = cell.activate(0, cell.recur(hidden, 0, 2) + slice(x, -1, 0, cell.size * 2));
  const Value update = cell.gate(gates, 0);
  const Value reset = cell.gate(gates, 1);
  const Value recalled = cell.c.flag("linear_before_reset") ? cell.recur(hidden, 2, 1) * reset
                                                            : cell.recur(reset * hidden, 2, 1);
  return {(x.scalar(1) - update) * cell.activate(1, recalled + cell.gate(x, 2)) + update * hidden};
}

State lstm_step(const Cell& cell, const Value& x, const State& state) {
  const Value sums = cell.recur(state[0], 0, 4) + x;
  const auto gate = [&](int64_t number, const Value& memory) {
    const Value sum = cell.gate(sums, number);
    return cell.activate(0,
                         cell.peepholes.defined() ? sum + cell.gate(cell.peepholes, number) * memory : sum);
  };
  const Value input = gate(0, state[1]);
  const Value forget = cell.c.flag("input_forget") ? x.scalar(1) - input : gate(2, state[1]);
  const Value memory = forget * state[1] + input * cell.activate(1, cell.gate(sums, 3));
  return {gate(1, memory) * cell.functions[2](memory), memory};
}

struct Kind {
  int64_t gates;
  size_t states;
  std::vector<std::string> activations;
  State (*step)(const Cell&, const Value&, const State&);
};

Value pick(const Value& value, int64_t index) { return squeeze(slice(value, 0, index, 1), {0}); }

// Returns the final states, followed by every step's hidden state as [steps, batch, size]. `lengths` may be
// undefined.
State run_direction(const Call& c, const Kind& kind, const Value& x, const Value& lengths, int64_t number,
                    bool backward, const std::vector<Activation>& functions) {
  const Expr size = c[2].extent(2);
  const Expr width = size * kind.gates;
  const auto zeros = [&](const Shape& shape) { return add_node(op::Broadcast{shape}, {x.scalar(0)}); };
  const Value biases = c.has(3) ? pick(c[3], number) : zeros({2 * width});
  if (biases.shape() != Shape{2 * width}) throw bad_input("its bias does not suit its weights");
  const auto own = functions.begin() + number * std::ssize(kind.activations);
  const Cell cell{c,
                  size,
                  pick(c[2], number),
                  slice(biases, 0, width, width),
                  c.has(7) ? pick(c[7], number) : Value(),
                  {own, functions.end()}};

  State state;
  for (size_t input = 5; state.size() < kind.states; ++input) {
    state.push_back(!c.has(input) ? zeros({x.extent(1), size})
                                  : pick(c.flag("layout") ? move_axis(c[input], 1, 0) : c[input], number));
    if (state.back().shape() != Shape{x.extent(1), size})
      throw bad_input("an initial state does not suit its weights");
  }
  const Value inputs =
      add_node(op::MatMul{false, true}, {x, pick(c[1], number)}) + slice(biases, 0, 0, width);
  LoopHead head{x.extent(0), state, {inputs}};
  if (lengths.defined()) head.scanned.push_back(call("greater", {lengths, iota(x, 0)}));
  for (Value& all : head.scanned) all = backward ? reverse(all, 0) : all;
  State results = scan(c.writer(), head, [&](const Expr&, const State& now, const Values& rows) {
    State next = kind.step(cell, rows[0], now);
    if (!lengths.defined()) return Iteration{next, {next[0]}};
    const Value hidden = call("where", {rows[1], next[0], x.scalar(0)});
    for (size_t k = 0; k < next.size(); ++k) next[k] = call("where", {rows[1], next[k], now[k]});
    return Iteration{next, {hidden}};
  });
  if (backward) results.back() = reverse(results.back(), 0);
  return results;
}

Outputs import_recurrent(const Call& c, const Kind& kind) {
  for (const size_t input : {0, 1, 2}) check_rank(c[input], 3, 3);
  check_float(c[0]);
  const std::string direction = c.choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const Expr size = c[2].extent(2);
  if (c[2].shape() != Shape{directions, size * kind.gates, size})
    throw bad_input("its recurrence weights are " + to_string(c[2].type()));

  const Value x = c.flag("layout") ? move_axis(c[0], 1, 0) : c[0];
  const Value lengths =
      c.has(4) ? reshape(checked_up_to(c, c[4], x.extent(0), Requirement::length_in_range), {x.extent(1), 1})
               : Value();
  const std::vector<Activation> functions = read_activations(c, kind.activations, directions);
  std::vector<std::vector<Value>> results(kind.states + 1);
  for (int64_t number = 0; number < directions; ++number) {
    const State one =
        run_direction(c, kind, x, lengths, number, direction == "reverse" || number == 1, functions);
    for (size_t k = 0; k < one.size(); ++k) results[k].push_back(one[k]);
  }
  // Y is stored as [steps, batch, directions, size], so the transpose and reshape that usually follow it move
  // no data.
  Outputs outputs(move_axis(stack(results.back(), 2), 2, 1));
  for (size_t k = 0; k < kind.states; ++k) outputs.push_back(stack(results[k], 0));
  for (Value& output : outputs) output = c.flag("layout") ? move_axis(output, -2, 0) : output;
  return outputs;
}

auto recurrent(const Kind& kind) {
  return in_float32([=](const Call& c) { return import_recurrent(c, kind); });
}

}  // namespace

OperatorTable recurrent_operators() {
  return {
      {"GRU", recurrent({3, 1, {"Sigmoid", "Tanh"}, gru_step})},
      {"LSTM", recurrent({4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_step})},
      {"RNN", recurrent({1, 1, {"Tanh"}, rnn_step})},
  };
}

}  // namespace hone::onnx_import
