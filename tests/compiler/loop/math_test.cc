// The vector polynomials against libm, at the errors that compiler/loop/math.h states.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "tests/kit/compiled.h"
#include "tests/kit/net.h"

namespace hone::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct Function {
  const char* name;
  long double (*exact)(long double);
  double low;
  double high;
};

// Evenly spread, and then ever closer to zero.
Tensor arguments_for(const Function& function, DType dtype) {
  std::vector<double> values{0, kInfinity, -kInfinity, kNan, -1, 1};
  for (int i = 0; i <= 20000; ++i)
    values.push_back(function.low + (function.high - function.low) * i / 20000);
  for (int i = 0; i < 3000; ++i)
    values.push_back((i % 2 == 0 ? function.high : function.low) * std::pow(0.98, i));
  return tensor_of({std::ssize(values)}, values, dtype);
}

Tensor run_function(const char* name, const std::vector<Tensor>& arguments) {
  Net net;
  std::vector<Value> inputs;
  for (const Tensor& argument : arguments)
    inputs.push_back(net.input(shape_of(argument.shape()), argument.dtype()));
  return Compiled(net.finish({call(name, inputs)})).run(arguments)[0];
}

testing::AssertionResult is_within(double found, long double exact, double error) {
  if (found == exact || (std::isnan(found) && std::isnan(exact)) ||
      std::abs(found - exact) <= error * std::abs(exact))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << found << " is off " << exact << " by "
                                     << std::abs((found - exact) / exact);
}

TEST(Math, FunctionsKeepTheirStatedErrors) {
  for (const Function& function :
       {Function{"exp", expl, -85, 88}, Function{"log", logl, 0, 4}, Function{"log", logl, 1e-3, 1e30},
        Function{"erf", erfl, -7, 7}, Function{"tanh", tanhl, -22, 22}, Function{"sin", sinl, -20, 1e4},
        Function{"cos", cosl, -1e4, 20}}) {
    for (const auto& [dtype, error] : {std::pair(DType::float32, 5e-7), std::pair(DType::float64, 1e-14)}) {
      const Tensor x = arguments_for(function, dtype);
      const Tensor y = run_function(function.name, {x});
      for (int64_t i = 0; i < x.size(); ++i) {
        const testing::AssertionResult result = is_within(y.real_at(i), function.exact(x.real_at(i)), error);
        EXPECT_TRUE(result) << function.name << "(" << x.real_at(i) << ") in " << name_of(dtype);
        if (!result) break;
      }
    }
  }
}

TEST(Math, ActivationsKeepTheirStatedErrorsOnEachTarget) {
  const auto silu = [](long double x) { return x / (1 + std::exp(-x)); };
  const auto gelu = [](long double x) { return x * (std::erfc(-x / std::sqrt(2.0L)) / 2); };
  for (const Function& function : {Function{"silu", silu, -25, 25}, Function{"gelu", gelu, -8, 8},
                                   Function{"silu", silu, -1e30, 1e30}}) {
    for (const char* target : {"x86-64-v3", "x86-64-v4"}) {
      const Tensor x = arguments_for(function, DType::float32);
      Net net;
      const Value input = net.input(shape_of(x.shape()));
      const Tensor y =
          Compiled(net.finish({call(function.name, {input})}), runnable_machine(target, 1)).run({x})[0];
      for (int64_t i = 0; i < x.size(); ++i) {
        const long double exact = function.exact(x.real_at(i));
        ASSERT_TRUE(is_within(y.real_at(i), exact, 0) ||
                    std::abs(y.real_at(i) - exact) <= 5e-7 * std::abs(x.real_at(i)))
            << function.name << "(" << x.real_at(i) << ") is " << y.real_at(i) << ", not " << exact << " on "
            << target;
      }
    }
  }
}

TEST(Math, PowFollowsTheCLibraryAtItsSpecialCases) {
  const std::vector<double> values{0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 7.25, kInfinity, -kInfinity, kNan};
  const Tensor x = tensor_of({std::ssize(values), 1}, values);
  const Tensor powers = run_function("pow", {x, x.reshaped({x.size()})});
  for (int64_t i = 0; i < powers.size(); ++i) {
    const double base = values[i / x.size()];
    const double exponent = values[i % x.size()];
    EXPECT_TRUE(is_within(powers.real_at(i), std::pow(base, exponent), 1e-5))
        << base << " to the " << exponent;
  }
}

TEST(Math, ExpAndLogReachTheDenormals) {
  for (const auto& [dtype, least] :
       {std::pair(DType::float32, 0x1p-149), std::pair(DType::float64, 0x1p-1074)}) {
    const Tensor x = tensor_of({3}, {least, 1000 * least, 0x1p22 * least}, dtype);
    const Tensor logarithms = run_function("log", {x});
    const Tensor powers = run_function("exp", {logarithms});
    for (int64_t i = 0; i < x.size(); ++i) {
      EXPECT_TRUE(
          is_within(logarithms.real_at(i), logl(x.real_at(i)), dtype == DType::float32 ? 5e-7 : 1e-14));
      EXPECT_NEAR(powers.real_at(i) / least, static_cast<double>(expl(logarithms.real_at(i)) / least), 1.5);
    }
  }
}

TEST(Math, SineAndCosineTakeAnyAngle) {
  for (const auto& [dtype, digits, error] :
       {std::tuple(DType::float32, 38, 2e-7), std::tuple(DType::float64, 308, 1e-14)}) {
    Tensor x(dtype, {2000});
    for (int64_t i = 0; i < x.size(); ++i)
      x.set_real(i, std::pow(10, 8 + (digits - 8) * static_cast<double>(i) / 1999) * (i % 2 == 0 ? 1 : -1));
    const Tensor sines = run_function("sin", {x});
    const Tensor cosines = run_function("cos", {x});
    for (int64_t i = 0; i < x.size(); ++i) {
      ASSERT_NEAR(sines.real_at(i), std::sin(x.real_at(i)), error) << x.real_at(i);
      ASSERT_NEAR(cosines.real_at(i), std::cos(x.real_at(i)), error) << x.real_at(i);
    }
  }
}

TEST(Math, ExpOverflowsAndUnderflows) {
  EXPECT_EQ(values_of(run_function("exp", {tensor_of({4}, {89, 1e30, -104, -1e30})})),
            (std::vector<double>{kInfinity, kInfinity, 0, 0}));
}

}  // namespace
}  // namespace hone::test
