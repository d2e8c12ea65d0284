#include "compiler/loop/function.h"

#include <fmt/format.h>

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

}  // namespace

Expr shared_parameter() { return variable("shared", {DType::address}); }
Expr local_parameter() { return variable("local", {DType::address}); }
Expr part_parameter() { return variable("part", {}, {0, kMaxParts - 1}); }
Expr parts_parameter() { return variable("parts", {}, {1, kMaxParts}); }

std::string to_string(const Function& function) {
  std::string text;
  print(function.body, "", text);
  return text;
}

}  // namespace hone::loop
