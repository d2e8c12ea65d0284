// Prints expressions. A long subexpression that is used twice is printed once, and named: "$1 * $1 where $1 =
// ...".
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <unordered_map>

#include "compiler/expr/expr.h"
#include "compiler/expr/node.h"
#include "compiler/expr/rewrite.h"

namespace hone {
namespace {

constexpr std::array kGpuOps{"exchange",       "load_matrices",    "load_transposed_matrices",
                             "round_to_tf32",  "multiply_halves",  "multiply_tf32",
                             "multiply_bytes", "multiply_bfloats", "arrive"};

std::string_view symbol_of(Op op) {
  switch (op) {
    case Op::add:
    case Op::offset: return "+";
    case Op::sub: return "-";
    case Op::product:
    case Op::mul: return "*";
    case Op::div: return "/";
    case Op::floor_div: return "//";
    case Op::less: return "<";
    case Op::less_equal: return "<=";
    case Op::equal: return "==";
    case Op::bit_and: return "&";
    case Op::bit_or: return "|";
    case Op::bit_xor: return "^";
    case Op::shift_left: return "<<";
    case Op::shift_right: return ">>";
    default: return "";
  }
}

std::string text_of(Type type) {
  return type.lanes == 1 ? std::string(name_of(type.dtype))
                         : fmt::format("{}x{}", name_of(type.dtype), type.lanes);
}

std::string constant_text(const Expr& value) {
  const DType dtype = value->type.dtype;
  if (dtype == DType::boolean) return value.is(0) ? "false" : "true";
  if (!is_float(dtype)) return std::to_string(value->integer);
  // This text is hashed into tasks' keys, so it must not depend on fmt's version. Versions differ in when
  // they print a float with an exponent, but agree on doubles. So a float's digits are printed as a double.
  double real = value->real;
  if (dtype == DType::float32) {
    const std::string digits = fmt::format("{}", static_cast<float>(real));
    std::from_chars(digits.data(), digits.data() + digits.size(), real);
  }
  const std::string text = fmt::format("{}", real);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

class Printer {
 public:
  std::string print(const Expr& root) {
    std::unordered_map<Expr, int, ExprHash> uses;
    visit(root, [&](const Expr& node) {
      for (const Expr& arg : node->args) ++uses[arg];
    });
    std::string bindings;
    int count = 0;
    visit(root, [&](const Expr& node) {
      std::string text = text_of_node(node);
      const bool named = uses[node] > 1 && text.size() > kLongestRepeated;
      if (named) {
        bindings += fmt::format("{} ${} = {}", count == 0 ? " where" : ",", count + 1, text);
        text = fmt::format("${}", ++count);
      }
      const bool infix = node->op == Op::sum || (!symbol_of(node->op).empty() && node->op != Op::product);
      texts_[node] = {std::move(text), infix && !named};
    });
    return texts_[root].text + bindings;
  }

 private:
  static constexpr size_t kLongestRepeated = 24;

  struct Text {
    std::string text;
    bool needs_brackets = false;
  };

  std::string operand(const Expr& expr) {
    const Text& found = texts_[expr];
    return found.needs_brackets ? "(" + found.text + ")" : found.text;
  }

  std::string list(const Expr& node, size_t first = 0) {
    std::string text;
    for (size_t i = first; i < node->args.size(); ++i)
      text += (i > first ? ", " : "") + texts_[node->args[i]].text;
    return text;
  }

  // The largest coefficient comes first, as in an address written by hand.
  std::string sum_text(const Expr& node) {
    std::vector<size_t> order(node->args.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater(), [&](size_t i) { return std::pair(node->numbers[i], ~i); });
    std::string text;
    const auto append = [&](int64_t times, const std::string& term) {
      const uint64_t size = times < 0 ? -static_cast<uint64_t>(times) : times;
      text += text.empty() ? (times < 0 ? "-" : "") : (times < 0 ? " - " : " + ");
      text += term.empty() ? std::to_string(size) : size == 1 ? term : fmt::format("{} * {}", size, term);
    };
    for (const size_t i : order) append(node->numbers[i], operand(node->args[i]));
    if (node->integer != 0) append(node->integer, "");
    return text;
  }

  std::string text_of_node(const Expr& node) {
    const std::vector<Expr>& args = node->args;
    switch (node->op) {
      case Op::constant: return constant_text(node);
      case Op::variable:
      case Op::dimension: return node->name;
      case Op::sum: return sum_text(node);
      case Op::cast: return fmt::format("{}({})", name_of(node->type.dtype), list(node));
      case Op::bitcast:
      case Op::load: return fmt::format("{}<{}>({})", name_of(node->op), text_of(node->type), list(node));
      case Op::gpu: return fmt::format("{}({})", kGpuOps.at(node->integer), list(node));
      case Op::lane_list: return fmt::format("[{}]", fmt::join(node->numbers, " "));
      case Op::shuffle: return fmt::format("shuffle({}, [{}])", list(node), fmt::join(node->numbers, " "));
      case Op::element: {
        const std::string read = fmt::format("t{}[{}]", node->integer, list(node, 2));
        return args[0].is(1) ? read
                             : fmt::format("({} ? {} : {})", texts_[args[0]].text, read, operand(args[1]));
      }
      default: break;
    }
    const std::string_view symbol = symbol_of(node->op);
    if (symbol.empty()) return fmt::format("{}({})", name_of(node->op), list(node));
    std::string text = operand(args[0]);
    for (size_t i = 1; i < args.size(); ++i) {
      const bool bracket = args[i]->op == Op::product && node->op != Op::offset;
      text += fmt::format(" {} {}", symbol, bracket ? "(" + operand(args[i]) + ")" : operand(args[i]));
    }
    return text;
  }

  std::unordered_map<Expr, Text, ExprHash> texts_;
};

}  // namespace

std::string to_string(const Expr& expr) { return expr.defined() ? Printer().print(expr) : "undefined"; }

}  // namespace hone
