#include "compiler/expr/node.h"

#include <array>
#include <bit>

namespace hone {
namespace {

constexpr auto kNames = std::to_array<std::string_view>(
    {"constant",   "variable",    "dimension",  "sum",      "product",    "add",          "sub",
     "mul",        "div",         "floor_div",  "min",      "max",        "fma",          "multiply_high",
     "neg",        "abs",         "sqrt",       "floor",    "ceil",       "round",        "exp",
     "log",        "erf",         "tanh",       "logistic", "normal_cdf", "sin",          "cos",
     "pow",        "less",        "less_equal", "equal",    "and",        "or",           "xor",
     "shift_left", "shift_right", "select",     "cast",     "bitcast",    "clip_to_byte", "table",
     "element",    "require",     "offset",     "load",     "broadcast",  "lanes",        "shuffle",
     "dot",        "lookup",      "gpu"});
static_assert(kNames.size() == static_cast<size_t>(Op::gpu) + 1);

class Mixer {
 public:
  void add(uint64_t word) {
    state_ = (state_ ^ word) * 0xbf58476d1ce4e5b9 + 0x9e3779b97f4a7c15;
    state_ = (state_ ^ (state_ >> 29)) * 0x94d049bb133111eb;
    state_ ^= state_ >> 32;
  }

  void add(std::string_view text) {
    uint64_t word = text.size();
    for (const char c : text) word = (word ^ static_cast<uint8_t>(c)) * 0x100000001b3;
    add(word);
  }

  uint64_t value() const { return state_; }

 private:
  uint64_t state_ = 1;
};

}  // namespace

std::string_view name_of(Op op) { return kNames[static_cast<size_t>(op)]; }

// Hashes the names of the op and the type, so that reordering an enum changes nothing. The hash orders a
// sum's terms, and so affects every task's key.
Expr seal(ExprNode node) {
  Mixer mixer;
  mixer.add(name_of(node.op));
  mixer.add(name_of(node.type.dtype));
  mixer.add(node.type.lanes);
  mixer.add(node.integer);
  mixer.add(std::bit_cast<uint64_t>(node.real));
  for (const Expr& arg : node.args) mixer.add(arg->hash);
  for (const int64_t number : node.numbers) mixer.add(number);
  if (!node.name.empty()) {
    mixer.add(node.name);
    mixer.add(node.range.min);
    mixer.add(node.range.max);
  }
  node.hash = mixer.value();
  return Expr(std::make_shared<const ExprNode>(std::move(node)));
}

// Compares operands by hash only. Expressions are DAGs, so a full comparison could take exponential time.
bool operator==(const Expr& a, const Expr& b) {
  if (a.node() == b.node()) return true;
  if (!a.defined() || !b.defined() || a->hash != b->hash) return false;
  if (a->op != b->op || a->type != b->type || a->integer != b->integer || a->numbers != b->numbers ||
      a->name != b->name || a->args.size() != b->args.size()) {
    return false;
  }
  for (size_t i = 0; i < a->args.size(); ++i) {
    if (a->args[i]->hash != b->args[i]->hash) return false;
  }
  return true;
}

}  // namespace hone
