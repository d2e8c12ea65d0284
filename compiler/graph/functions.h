// The catalogue of named scalar functions, as Elementwise operators. Importers build from it, and passes
// recognise what is in it.
#pragma once

#include <string_view>

#include "compiler/graph/operators.h"

namespace hone {

// The function `name` for operands of one type; a type that does not suit it is bad input.
//   any type    identity equal max min where (its first operand is bool)
//   numbers     add sub mul div neg abs sign relu prelu square less less_equal greater greater_equal
//   integers    mod (with the divisor's sign) remainder (with the dividend's) shift_left shift_right
//   and bool    and or xor not
//   floats      reciprocal sqrt pow exp log erf tanh sin cos floor ceil round is_nan
//               sigmoid silu softplus softsign mish hard_swish gelu gelu_tanh
//               expm1 log1p tan asin acos atan sinh cosh asinh acosh atanh
op::Elementwise function_named(std::string_view name, DType dtype);

// min(max(x, low), high), the bounds being operands 1 and 2 or constants.
op::Elementwise clip_function(DType dtype);
op::Elementwise clip_function(DType dtype, double low, double high);

// Casting NaN to an integer type is bad input.
op::Elementwise cast_function(DType from, DType to);

// One element as a constant expression, and a constant expression as a tensor of rank 0.
Expr constant_at(const Tensor& tensor, int64_t position);
Tensor scalar_tensor(const Expr& constant);

}  // namespace hone
