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

  // Computes the value here, once. The returned variable has the value's range, but is otherwise opaque to
  // the simplifier.
  Expr let(const Expr& value, std::string_view hint = "t");
  // Computes the values here, interleaved operation by operation. A core's out-of-order window is limited, so
  // long dependency chains overlap only if the code interleaves them.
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

  // Calls another kernel's phase: this thread's share of it, or with `whole` all of it. If the callee fails,
  // so does this function.
  void call(const Function& phase, const std::vector<Expr>& operands, const Expr& shared, const Expr& local,
            bool whole);

  // If the ranges decide the condition, or show that a loop runs never or once, no control flow is emitted.
  void loop(std::string_view hint, const Expr& begin, const Expr& end, const Body& body);
  void when(const Expr& condition, const Block& then, const Block& otherwise = {});

  // A loop over 0..count-1, unrolled by `factor`. `body` also gets the index's position in its unrolled
  // group.
  void unrolled(std::string_view hint, const Expr& count, int64_t factor,
                const std::function<void(const Expr& index, int64_t place)>& body);

  // A parallel loop: 0..count-1 is split evenly among the `parts`, and this `part` runs its own range.
  void share(std::string_view hint, const Expr& count, const Body& body);
  // The begin and end of the range that `share` loops over.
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
