#include "tests/kit/tensors.h"

#include <cmath>

#include "runtime/trial_abi.h"

namespace hone::test {

Tensor tensor_of(std::vector<int64_t> shape, const std::vector<double>& values, DType dtype) {
  Tensor tensor(dtype, std::move(shape));
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_real(i, values.at(i));
  return tensor;
}

Tensor random_tensor(DType dtype, std::vector<int64_t> shape, int64_t seed) {
  Tensor tensor(dtype, std::move(shape));
  const double top = dtype == DType::boolean ? 1 : dtype == DType::int8 ? 127 : size_of(dtype) <= 2 ? 255 : 3;
  const double bottom = dtype == DType::int8 ? -128 : dtype == DType::int16 ? -255 : 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    tensor.set_real(
        i, is_float(dtype) ? hone_trial_value(seed, i, -1, 1, 0) : hone_trial_value(seed, i, bottom, top, 1));
  }
  return tensor;
}

std::vector<double> values_of(const Tensor& tensor) {
  std::vector<double> values(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) values[i] = tensor.real_at(i);
  return values;
}

testing::AssertionResult are_close(const std::vector<Tensor>& found, const std::vector<Tensor>& expected,
                                   double tolerance) {
  if (found.size() != expected.size()) return testing::AssertionFailure() << "the counts of tensors differ";
  for (size_t k = 0; k < found.size(); ++k) {
    if (found[k].dtype() != expected[k].dtype() || found[k].shape() != expected[k].shape()) {
      return testing::AssertionFailure()
             << "tensor " << k << " is " << name_of(found[k].dtype())
             << testing::PrintToString(found[k].shape()) << ", not " << name_of(expected[k].dtype())
             << testing::PrintToString(expected[k].shape());
    }
    const std::vector<double> got = values_of(found[k]);
    const std::vector<double> wanted = values_of(expected[k]);
    double allowed = 0;
    for (const double value : wanted) {
      if (std::isfinite(value) && is_float(found[k].dtype()))
        allowed = std::max(allowed, tolerance * std::abs(value));
    }
    for (size_t i = 0; i < got.size(); ++i) {
      if (got[i] == wanted[i] || std::abs(got[i] - wanted[i]) <= allowed ||
          (std::isnan(got[i]) && std::isnan(wanted[i])))
        continue;
      return testing::AssertionFailure()
             << "element " << i << " of tensor " << k << " is " << got[i] << ", not " << wanted[i];
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace hone::test
