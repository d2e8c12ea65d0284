// The per-operator functions that implement `define`, and the checks that they share.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/graph/operators.h"

namespace hone::op {

using Inputs = std::vector<TensorType>;

// Each overload appends its operator's stages to a definition that holds only the inputs.
void add_stages(const Elementwise& op, Definition& definition);
void add_stages(const MatMul& op, Definition& definition);
void add_stages(const BlockMatMul& op, Definition& definition);
void add_stages(const Attention& op, Definition& definition);
void add_stages(const Conv& op, Definition& definition);
void add_stages(const Pool& op, Definition& definition);
void add_stages(const Transpose& op, Definition& definition);
void add_stages(const Reshape& op, Definition& definition);
void add_stages(const Slice& op, Definition& definition);
void add_stages(const Broadcast& op, Definition& definition);
void add_stages(const Concat& op, Definition& definition);
void add_stages(const Pad& op, Definition& definition);
void add_stages(const Gather& op, Definition& definition);
void add_stages(const GatherElements& op, Definition& definition);
void add_stages(const GatherND& op, Definition& definition);
void add_stages(const Scatter& op, Definition& definition);
void add_stages(const Reduce& op, Definition& definition);
void add_stages(const Softmax& op, Definition& definition);
void add_stages(const LayerNorm& op, Definition& definition);
inline void add_stages(const Compute& op, Definition& definition) { definition.stages = op.stages; }

void check_input_count(const Inputs& inputs, int64_t count);
void check_same_dtype(const Inputs& inputs);
void check_float(const TensorType& input);
void check_axis(int64_t axis, const TensorType& input);

// The element of each input that broadcasts to `indices`.
std::vector<Expr> elements_at(const Definition& definition, const Indices& indices);

void check_factors(const Inputs& inputs, Arithmetic arithmetic);
Expr multiply(const Expr& a, const Expr& b, Arithmetic arithmetic);
// Rounds a float to the operand precision of `arithmetic`. The result is a float32.
Expr rounded(const Expr& factor, Arithmetic arithmetic);

// `total` divided by a count, which is an int64 expression.
Expr divide_by_count(const Expr& total, const Expr& count);

}  // namespace hone::op
