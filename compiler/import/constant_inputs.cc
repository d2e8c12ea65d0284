#include "compiler/import/constant_inputs.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

namespace hone {
namespace {

// Integers are read as integers, since float64 would round large ones.
void set_number(Tensor& tensor, int64_t position, const std::string& text) {
  double real = 0;
  std::from_chars(text.data(), text.data() + text.size(), real);
  bool fits = false;
  if (is_float(tensor.dtype())) {
    tensor.set_real(position, real);
    fits = std::isfinite(tensor.real_at(position)) == std::isfinite(real);
  } else {
    uint64_t magnitude = 0;
    const char* end = text.data() + text.size();
    const auto read = std::from_chars(text.data() + (real < 0 ? 1 : 0), end, magnitude);
    tensor.set_integer(position, static_cast<int64_t>(real < 0 ? -magnitude : magnitude));
    fits = read.ptr == end && tensor.real_at(position) == real;
  }
  if (!fits) throw bad_input(fmt::format("{} cannot hold {}", name_of(tensor.dtype()), text));
}

}  // namespace

Value add_constant_input(GraphWriter& writer, const std::vector<std::string>& numbers,
                         const TensorType& type) {
  Tensor tensor(type.dtype, {std::ssize(numbers)});
  for (int64_t position = 0; position < tensor.size(); ++position)
    set_number(tensor, position, numbers[position]);
  const Value flat(writer, writer.add_constant(tensor));
  if (tensor.size() == 1 && !element_count(type.shape).is(1))
    return add_node(op::Broadcast{type.shape}, {reshape(flat, {})});
  if (!element_count(type.shape).is(tensor.size())) {
    throw Unsuited(fmt::format("{} numbers do not fill {}", tensor.size(), to_string(type)),
                   equal(element_count(type.shape), tensor.size()));
  }
  return reshape(flat, type.shape);
}

}  // namespace hone
