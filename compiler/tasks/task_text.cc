// The text is a checksum, and then each field in turn as words: a number, or a length and so many bytes.
// Expressions share their operands, so each distinct node is written once, and is named by its number after
// that. So `x * x` is "new mul ... 2 operands: new variable ..., node 0".
//
// One function lists a struct's fields for both directions. It binds them all by name, so a field that is
// added to the struct stops the build until it is listed here.
#include "compiler/tasks/task_text.h"

#include <bit>
#include <sstream>
#include <unordered_map>
#include <utility>

#include "compiler/expr/node.h"
#include "support/error.h"
#include "support/hash.h"

namespace hone {
namespace {

template <typename T, typename... Choices>
concept OneOf = (std::same_as<T, Choices> || ...);

template <typename T>
void fields(auto& io, T& it) {
  if constexpr (OneOf<T, op::Input, op::Constant, op::SetDimension, op::If, op::Loop, op::Result>) {
    ensure(false, "a task's anchor computes something");
  } else if constexpr (OneOf<T, op::Transpose, op::Reshape, op::Broadcast, op::Concat, op::Gather,
                             op::GatherElements, op::GatherND, op::Scatter, op::Softmax>) {
    auto& [a] = it;
    io(a);
  } else if constexpr (OneOf<T, Type, Range, TensorType, Definition, op::Elementwise, op::LayerNorm,
                             op::Compute>) {
    auto& [a, b] = it;
    io(a, b);
  } else if constexpr (OneOf<T, op::MatMul, op::Slice>) {
    auto& [a, b, c] = it;
    io(a, b, c);
  } else if constexpr (OneOf<T, Layout, op::BlockMatMul, op::Window, op::Conv, op::Pad, op::Reduce>) {
    auto& [a, b, c, d] = it;
    io(a, b, c, d);
  } else if constexpr (OneOf<T, Operand, op::Pool>) {
    auto& [a, b, c, d, e] = it;
    io(a, b, c, d, e);
  } else if constexpr (OneOf<T, op::Attention>) {
    auto& [query, bias, first, end, sink, scale, cap, zeroes_nan, bias_selects, arithmetic] = it;
    io(query, bias, first, end, sink, scale, cap, zeroes_nan, bias_selects, arithmetic);
  } else if constexpr (OneOf<T, Stage>) {
    auto& [type, axes, reduction, reduce_shape, reduce_axes, body] = it;
    io(type, axes, reduction, reduce_shape, reduce_axes, body);
  } else if constexpr (OneOf<T, ExprNode>) {
    auto& [op, type, args, integer, real, numbers, name, range, hash] = it;
    io(op, type, args, integer, real, numbers, name, range);
  } else {
    auto& [key, kind, anchor, definition, inputs, output, tuned_at, plain_sums, stages, fed_input, dynamic] =
        it;
    io(key, kind, anchor, definition, inputs, output, tuned_at, plain_sums, stages, fed_input, dynamic);
  }
}

// Writes values to a stream, or overwrites them from one.
class Archive {
 public:
  Archive(std::iostream& stream, bool reads) : stream_(stream), reads_(reads) {}

  void operator()(auto&... values) { (transfer(values), ...); }

 private:
  static constexpr int64_t kUndefined = -2;
  static constexpr int64_t kNewNode = -1;

  // Writes `value` and returns it, or when reading, returns the next number.
  int64_t word(int64_t value) {
    if (reads_) {
      stream_ >> value;
      stream_.ignore();
    } else {
      stream_ << value << ' ';
    }
    if (!stream_) throw bad_input("the task's text ends too soon");
    return value;
  }

  template <typename T>
  void transfer(T& value) {
    if constexpr (std::same_as<T, double>) {
      value = std::bit_cast<double>(word(std::bit_cast<int64_t>(value)));
    } else if constexpr (std::is_scalar_v<T>) {
      value = static_cast<T>(word(static_cast<int64_t>(value)));
    } else {
      fields(*this, value);
    }
  }

  void transfer(std::string& text) {
    text.resize(word(std::ssize(text)));
    if (reads_) {
      stream_.read(text.data(), std::ssize(text));
    } else {
      stream_ << text;
    }
  }

  template <typename T>
  void transfer(std::vector<T>& items) {
    items.resize(word(std::ssize(items)));
    for (T& item : items) transfer(item);
  }

  template <typename T>
  void transfer(std::optional<T>& value) {
    if (word(value ? 1 : 0) != 0) transfer(value ? *value : value.emplace());
  }

  template <typename... T>
  void transfer(std::variant<T...>& choice) {
    const int64_t index = word(static_cast<int64_t>(choice.index()));
    if (reads_) choice = std::vector<std::variant<T...>>{T()...}.at(index);
    std::visit([this](auto& chosen) { this->transfer(chosen); }, choice);
  }

  void transfer(Expr& expr) {
    const auto known = numbers_.find(expr.node());
    const int64_t number = word(!expr.defined()           ? kUndefined
                                : known != numbers_.end() ? known->second
                                                          : kNewNode);
    if (number == kUndefined) {
      expr = {};
    } else if (number == kNewNode) {
      ExprNode node = reads_ ? ExprNode() : *expr.node();
      transfer(node);
      if (reads_) expr = seal(std::move(node));
      numbers_[expr.node()] = std::ssize(nodes_);
      nodes_.push_back(expr);
    } else {
      expr = nodes_.at(number);
    }
  }

  std::iostream& stream_;
  bool reads_;
  std::unordered_map<const ExprNode*, int64_t> numbers_;
  std::vector<Expr> nodes_;
};

}  // namespace

std::string write_task(Task task) {
  std::stringstream body;
  Archive(body, false)(task);
  return sha256(body.str()) + "\n" + body.str();
}

Task read_task(const std::string& text) {
  const size_t end = text.find('\n');
  std::stringstream body(text.substr(end + 1));
  if (text.substr(0, end) != sha256(body.str())) throw bad_input("the task's text is damaged");
  Task task;
  Archive(body, true)(task);
  return task;
}

}  // namespace hone
