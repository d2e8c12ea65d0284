// Polynomial approximation, for the coefficients of compiler/loop/math.cc.
#pragma once

#include <vector>

namespace hone::loop {

using RealFunction = long double (*)(long double);

// The coefficients, lowest first, that minimise the squares of weight(x) * error at the Chebyshev points of
// low..high. That is within a small factor of the least maximum error. A null weight is 1.
std::vector<double> fit_polynomial(RealFunction function, long double low, long double high, int terms,
                                   RealFunction weight = nullptr);

}  // namespace hone::loop
