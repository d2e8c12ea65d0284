#include "compiler/loop/function.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <utility>

#include "compiler/expr/rewrite.h"
#include "compiler/loop/tiles.h"
#include "support/text.h"

namespace hone::loop {
namespace {

constexpr int64_t kMaxParts = 4096;

std::string line_of(const Statement& statement) {
  const auto arg = [&](size_t i) { return to_string(statement.args[i]); };
  const std::string name = statement.variable.defined() ? statement.variable->name : "";
  switch (statement.action) {
    case Action::let: return fmt::format("let {} = {}", name, arg(0));
    case Action::operand: return fmt::format("let {} = operand {}", name, arg(0));
    case Action::declare: return fmt::format("var {} = {}", name, arg(0));
    case Action::assign: return fmt::format("{} = {}", name, arg(0));
    case Action::allocate: return fmt::format("let {} = stack({})", name, arg(0));
    case Action::store:
      return fmt::format("[{}] = {}{}", arg(0), arg(1), statement.args.size() > 2 ? " if " + arg(2) : "");
    case Action::prefetch: return fmt::format("prefetch {} bytes at {} into L{}", arg(2), arg(0), arg(1));
    case Action::loop: return fmt::format("for {} in {} .. {}:", name, arg(0), arg(1));
    case Action::branch: return fmt::format("if {}:", arg(0));
    case Action::call:
      return fmt::format("call with shared = {}, local = {}, part {} of {}:", arg(0), arg(1), arg(2), arg(3));
    case Action::fail_if: return fmt::format("fail if {}", arg(0));
    case Action::tile: return describe_tile_op(statement);
    case Action::barrier: return "barrier";
    case Action::start_copy: return fmt::format("start [{}] = 16 bytes at {} if {}", arg(0), arg(1), arg(2));
    case Action::commit_copies: return "commit copies";
    case Action::await_copies: return fmt::format("await all copies but {} groups", arg(0));
  }
  return {};
}

void print(const std::vector<Statement>& block, const std::string& indent, std::string& text) {
  for (const Statement& statement : block) {
    text += indent + line_of(statement) + "\n";
    print(statement.body, indent + "  ", text);
    if (statement.otherwise.empty()) continue;
    text += indent + "else:\n";
    print(statement.otherwise, indent + "  ", text);
  }
}

const char* noun_for(Action action) {
  switch (action) {
    case Action::assign: return "update";
    case Action::store: return "store";
    case Action::prefetch: return "prefetch hint";
    case Action::tile: return "tile instruction";
    case Action::barrier: return "barrier";
    case Action::start_copy: return "asynchronous load";
    default: return nullptr;
  }
}

void outline(const std::vector<Statement>& block, const std::string& indent, std::string& text) {
  constexpr size_t kLongestLine = 100;
  std::map<std::string, int64_t> counts;
  const auto flush = [&] {
    std::vector<std::string> parts;
    for (const auto& [noun, count] : std::exchange(counts, {})) parts.push_back(counted(count, noun));
    if (!parts.empty()) text += fmt::format("{}{}\n", indent, fmt::join(parts, ", "));
  };
  for (const Statement& statement : block) {
    if (const char* noun = noun_for(statement.action)) ++counts[noun];
    if (statement.body.empty()) continue;
    flush();
    const std::string line = statement.action == Action::call ? "call:" : line_of(statement);
    text += indent + (line.size() > kLongestLine ? line.substr(0, kLongestLine) + "..." : line) + "\n";
    outline(statement.body, indent + "  ", text);
    if (statement.otherwise.empty()) continue;
    text += indent + "else:\n";
    outline(statement.otherwise, indent + "  ", text);
  }
  flush();
}

std::string heading_of(const std::optional<Grid>& grid) {
  if (!grid) return "";
  return fmt::format("for block in 0 .. {}, thread in 0 .. {}, with {} bytes at local:\n",
                     to_string(grid->blocks), grid->threads, grid->block_bytes);
}

int64_t count_dimensions(const std::vector<Statement>& block) {
  int64_t count = 0;
  for (const Statement& statement : block) {
    count = std::max({count, count_dimensions(statement.body), count_dimensions(statement.otherwise)});
    for (const Expr& arg : statement.args) {
      visit(arg, [&](const Expr& node) {
        if (node->op == Op::dimension) count = std::max(count, node->integer + 1);
      });
    }
  }
  return count;
}

}  // namespace

int64_t count_dimensions(const Function& function) { return count_dimensions(function.body); }

Expr counters_parameter() { return variable("counters", {DType::address}); }
Expr shared_parameter() { return variable("shared", {DType::address}); }
Expr local_parameter() { return variable("local", {DType::address}); }
Expr part_parameter() { return variable("part", {}, {0, kMaxParts - 1}); }
Expr parts_parameter() { return variable("parts", {}, {1, kMaxParts}); }

std::string to_string(const Function& function) {
  std::string text = heading_of(function.grid);
  print(function.body, function.grid ? "  " : "", text);
  return text;
}

std::string outline_of(const Function& function) {
  std::string text = heading_of(function.grid);
  outline(function.body, function.grid ? "  " : "", text);
  return text;
}

}  // namespace hone::loop
