// Writes a function statement by statement, so that a generator reads like the code that it emits:
//
//   Expr total = b.declare(real(0), "total");
//   b.loop("i", 0, n, [&](const Expr& i) { b.assign(total, total + x(i)); });
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "compiler/loop/function.h"
#include "compiler/loop/tiles.h"

namespace hone::loop {

class Builder {
 public:
  using Block = std::function<void()>;
  using Body = std::function<void(const Expr& index)>;

  // The address of a kernel's operand.
  Expr operand(int64_t position);

  // Computes the value here, once. The variable keeps its range, but hides its terms from the simplifier.
  Expr let(const Expr& value, std::string_view hint = "t");
  // Computes the values here, taking turns operation by operation. A core looks only so far ahead, so long
  // chains of operations overlap only if they are written that way.
  std::vector<Expr> let_together(std::vector<Expr> values);

  Expr declare(const Expr& value, std::string_view hint);
  void assign(const Expr& variable, const Expr& value);
  Expr allocate(int64_t bytes, std::string_view hint);

  void store(const Expr& address, const Expr& value, const Expr& mask = {});
  void prefetch(const Expr& address, int64_t level, int64_t bytes = 1);
  void fail_if(const Expr& condition);

  void tile(TileOp op, std::vector<Expr> args = {});

  void barrier() { block_.push_back({Action::barrier}); }
  void start_copy(const Expr& to, const Expr& from, const Expr& valid) {
    block_.push_back({Action::start_copy, {}, {to, from, valid}});
  }
  void commit_copies() { block_.push_back({Action::commit_copies}); }
  void await_copies(int64_t groups_left) { block_.push_back({Action::await_copies, {}, {groups_left}}); }

  // Runs another kernel's phase: this part's share of it, or with `whole` all of it. Its failure is this
  // one's.
  void call(const Function& phase, const std::vector<Expr>& operands, const Expr& shared, const Expr& local,
            bool whole);

  // Where the ranges decide these, only the code that runs is emitted.
  void loop(std::string_view hint, const Expr& begin, const Expr& end, const Body& body);
  void when(const Expr& condition, const Block& then, const Block& otherwise = {});

  // Over 0..count-1, `factor` at a time. `body` also gets the index's place in its group.
  void unrolled(std::string_view hint, const Expr& count, int64_t factor,
                const std::function<void(const Expr& index, int64_t place)>& body);

  // Over this part's even share of 0..count-1.
  void share(std::string_view hint, const Expr& count, const Body& body);
  // Where that share begins and ends.
  std::pair<Expr, Expr> share_of(const Expr& count);

  Function finish() { return {std::move(block_)}; }
  Function finish(const Grid& grid) { return {.body = std::move(block_), .grid = grid}; }

 private:
  Expr bind(Action action, std::string_view hint, Type type, Range range, const Expr& value);
  Expr fresh(std::string_view hint, Type type, Range range);
  std::vector<Statement> capture(const Block& block);

  std::vector<Statement> block_;
  int64_t variables_ = 0;
};

}  // namespace hone::loop
