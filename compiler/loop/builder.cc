#include "compiler/loop/builder.h"

#include <algorithm>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "compiler/expr/rewrite.h"
#include "support/error.h"

namespace hone::loop {

Expr Builder::fresh(std::string_view hint, Type type, Range range) {
  return variable(std::string(hint) + "." + std::to_string(variables_++), type, range);
}

Expr Builder::bind(Action action, std::string_view hint, Type type, Range range, const Expr& value) {
  block_.push_back({action, fresh(hint, type, range), {value}});
  return block_.back().variable;
}

std::vector<Statement> Builder::capture(const Block& block) {
  std::vector<Statement> outer = std::exchange(block_, {});
  if (block) block();
  return std::exchange(block_, std::move(outer));
}

Expr Builder::operand(int64_t position) {
  return bind(Action::operand, "operand", {DType::address}, {}, position);
}

Expr Builder::let(const Expr& value, std::string_view hint) {
  if (value->op == Op::constant || value->op == Op::dimension) return value;
  if (value->range.min == value->range.max) return value->range.min;
  return bind(Action::let, hint, value->type, value->range, value);
}

std::vector<Expr> Builder::let_together(std::vector<Expr> values) {
  constexpr size_t kLongChain = 8;  // Shorter chains overlap without interleaving.
  std::multimap<size_t, Expr> turns;
  for (const Expr& value : values) {
    size_t turn = 0;
    visit(value, [&](const Expr& node) {
      const bool computes = (node->op >= Op::add && node->op <= Op::table) || node->op == Op::lookup;
      if (node->type.lanes > 1 && computes) turns.emplace(turn++, node);
    });
  }
  if (values.size() == 1 || turns.size() < kLongChain * values.size()) return values;
  std::unordered_map<Expr, Expr, ExprHash> known;
  const std::function<Expr(const Expr&)> over_known = [&](const Expr& node) {
    if (known.contains(node)) return known.at(node);
    std::vector<Expr> args = node->args;
    for (Expr& arg : args) arg = arg->type.lanes > 1 ? over_known(arg) : arg;
    return args == node->args ? node : with_args(node, std::move(args));
  };
  for (const auto& [turn, node] : turns) {
    if (!known.contains(node)) known.emplace(node, let(over_known(node)));
  }
  for (Expr& value : values) value = over_known(value);
  return values;
}

Expr Builder::declare(const Expr& value, std::string_view hint) {
  return bind(Action::declare, hint, value->type, {}, value);
}

void Builder::assign(const Expr& variable, const Expr& value) {
  ensure(variable->type.dtype == value->type.dtype, "a variable keeps its type");
  block_.push_back({Action::assign, variable, {broadcast(value, variable->type.lanes)}});
}

Expr Builder::allocate(int64_t bytes, std::string_view hint) {
  return bind(Action::allocate, hint, {DType::address}, {}, bytes);
}

void Builder::store(const Expr& address, const Expr& value, const Expr& mask) {
  if (mask.is(0)) return;
  block_.push_back({Action::store, {}, {address, value}});
  if (mask.defined() && !mask.is(1)) block_.back().args.push_back(broadcast(mask, value->type.lanes));
}

void Builder::prefetch(const Expr& address, int64_t level, int64_t bytes) {
  block_.push_back({Action::prefetch, {}, {address, level, bytes}});
}

void Builder::fail_if(const Expr& condition) {
  if (!condition.is(0)) block_.push_back({Action::fail_if, {}, {condition}});
}

void Builder::tile(TileOp op, std::vector<Expr> args) {
  args.insert(args.begin(), static_cast<int64_t>(op));
  block_.push_back({Action::tile, {}, std::move(args)});
}

void Builder::call(const Function& phase, const std::vector<Expr>& operands, const Expr& shared,
                   const Expr& local, bool whole) {
  std::vector<Expr> args{shared, local, whole ? 0 : part_parameter(), whole ? 1 : parts_parameter()};
  args.insert(args.end(), operands.begin(), operands.end());
  block_.push_back({Action::call, {}, std::move(args), phase.body});
}

void Builder::loop(std::string_view hint, const Expr& begin, const Expr& end, const Body& body) {
  if ((end <= begin).is(1)) return;
  if ((end - begin).is(1)) {
    body(begin);
    return;
  }
  const Expr index = fresh(hint, {}, {begin->range.min, end->range.max - 1});
  std::vector<Statement> statements = capture([&] { body(index); });
  block_.push_back({Action::loop, index, {begin, end}, std::move(statements)});
}

void Builder::when(const Expr& condition, const Block& then, const Block& otherwise) {
  if (condition->op == Op::constant) {
    const Block& taken = condition.is(1) ? then : otherwise;
    if (taken) taken();
    return;
  }
  Statement branch{Action::branch, {}, {condition}, capture(then), capture(otherwise)};
  block_.push_back(std::move(branch));
}

void Builder::unrolled(std::string_view hint, const Expr& count, int64_t factor,
                       const std::function<void(const Expr& index, int64_t place)>& body) {
  const Expr groups = count / factor;
  loop(hint, 0, groups, [&](const Expr& group) {
    for (int64_t place = 0; place < factor; ++place) body(group * factor + place, place);
  });
  const Expr done = groups * factor;
  if (const std::optional<int64_t> left = (count - done).as_integer()) {
    for (int64_t place = 0; place < *left; ++place) body(done + place, place);
  } else {
    loop(hint, done, count, [&](const Expr& index) { body(index, 0); });
  }
}

void Builder::share(std::string_view hint, const Expr& count, const Body& body) {
  if (count.is(0)) return;
  if (count.is(1)) {
    when(equal(part_parameter(), 0), [&] { body(0); });
    return;
  }
  const auto [begin, end] = share_of(count);
  loop(hint, begin, end, body);
}

std::pair<Expr, Expr> Builder::share_of(const Expr& count) {
  const auto bound = [&](const Expr& part) {
    return bind(Action::let, "bound", {}, {0, std::max<int64_t>(count->range.max, 0)},
                count * part / parts_parameter());
  };
  const Expr begin = bound(part_parameter());
  return {begin, bound(part_parameter() + 1)};
}

}  // namespace hone::loop
