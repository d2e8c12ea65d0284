// The core operators, to which the importers reduce everything else. Each has one result, and means
// what `define` says. Axes are logical, in ONNX's order: memory layouts are chosen later.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "compiler/expr/definition.h"
#include "support/tensor.h"

namespace hone {
struct Graph;
}

namespace hone::op {

struct Input {
  bool operator==(const Input&) const = default;
};

struct Constant {
  Tensor value;

  bool operator==(const Constant& other) const;  // Bit for bit.
};

// `formula` over `argument(k, dtype)`, which stands for input k, broadcast as in NumPy.
struct Elementwise {
  std::string name;  // "add", "relu", "gelu"...
  Expr formula;

  bool operator==(const Elementwise&) const = default;
};

// How a matmul or a convolution multiplies.
enum class Arithmetic : uint8_t {
  plain,
  widened,   // Integers of 8 or 16 bits, in int32.
  bfloat16,  // Float32 that is first rounded to bfloat16, unless it is that already.
  float16,   // Likewise to float16. A processor also sums short stretches in float16.
  tf32,
  float16_weights,  // Float32, of which only the second operand is rounded to float16.
  // For a matmul of uint8 by int8, whose K is cut into equal blocks. Each block's int32 sum is scaled, and
  // those are summed in float32. Three more inputs give A's scales [..., rows, blocks], B's scales [blocks,
  // columns], and the int32 [blocks, columns] that the sums start at.
  byte_blocks,
  bfloat16_weights,  // Float32 by bfloat16, in float32.
};

// Two inputs of rank 2 or more, whose leading axes broadcast. A flag swaps that input's last two axes.
struct MatMul {
  bool transpose_a = false;
  bool transpose_b = false;
  Arithmetic arithmetic = Arithmetic::plain;

  bool operator==(const MatMul&) const = default;
};

// Float32 [..., K] times the transpose of [N, K] weights of a few bits, whose K is cut into blocks. A weight
// is (code - zero) * scale. After the data come the codes, as uint8 [N, K * bits / 8] with the first in the
// lowest bits, the scales [N, K / block], and perhaps zeros of that shape. Without those, the middle code is
// zero.
struct BlockMatMul {
  int64_t bits = 4;    // 2, 4 or 8.
  int64_t block = 32;  // A multiple of 16.
  bool has_zeros = false;
  bool rounds_data = false;  // To int8, with a scale for each group of a row.

  int64_t group() const { return block % 32 == 0 ? 32 : 16; }
  bool operator==(const BlockMatMul&) const = default;
};

// The float32 mean of the values [batch, key heads, keys, size] for each query, weighted by the softmax of
// its scores against the keys. The keys are input 0 and the values input 1, and each of their heads serves a
// group of neighbouring query heads. The stages are formulas over further inputs, so that a mask or a
// rotation takes no memory. All but `query` may be left without a body.
struct Attention {
  Stage query;                // [batch, heads, queries, size]
  Stage bias;                 // [batch, heads, queries, keys], added to the scores last.
  Stage first;                // [batch, queries]: a query sees the keys from this one on,
  Stage end;                  // and before this one.
  Stage sink;                 // [heads]: the score of one more key, whose value is zero.
  double scale = 1;           // Of the products.
  double cap = 0;             // Unless it is 0, a scaled product x becomes cap * tanh(x / cap).
  bool zeroes_nan = false;    // A query whose softmax is NaN gives zeros.
  bool bias_selects = false;  // A bias of kMasking or less takes the score's place, even if that is NaN.
  // Of its two products, on a GPU. A kernel also rounds the weights, at a scale that depends on its schedule.
  Arithmetic arithmetic = Arithmetic::plain;
  bool operator==(const Attention&) const = default;
};

// One entry for each spatial axis.
struct Window {
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  std::vector<int64_t> pads_before;
  std::vector<int64_t> pads_after;

  bool operator==(const Window&) const = default;
};

bool is_padded(const Window& window);

// Data [batch, channels, spatial...] and weights [outputs, channels / groups, kernel...].
// A bias is an Elementwise after it.
struct Conv {
  Window window;
  int64_t groups = 1;
  Arithmetic arithmetic = Arithmetic::plain;
  int64_t padding = 0;  // The data's value outside it.

  bool operator==(const Conv&) const = default;
};

// In one group, with no stride or dilation.
bool is_plain_3x3(const Conv& conv, const Shape& weights);

// Result axis k is input axis permutation[k].
struct Transpose {
  std::vector<int64_t> permutation;

  bool operator==(const Transpose&) const = default;
};

struct Reshape {
  Shape shape;

  bool operator==(const Reshape&) const = default;
};

// Along each axis, result index i is input index starts + steps * i.
struct Slice {
  std::vector<Expr> starts;
  std::vector<int64_t> steps;
  Shape shape;

  bool operator==(const Slice&) const = default;
};

// Repeats the input up to `shape`, as NumPy's broadcast_to.
struct Broadcast {
  Shape shape;

  bool operator==(const Broadcast&) const = default;
};

struct Concat {
  int64_t axis = 0;

  bool operator==(const Concat&) const = default;
};

enum class PadMode : uint8_t { constant, edge, reflect, wrap };

// One entry for each axis. A negative pad removes elements, before the others are padded.
struct Pad {
  std::vector<int64_t> before;
  std::vector<int64_t> after;
  PadMode mode = PadMode::constant;
  Expr value;  // For PadMode::constant: a constant of the input's type. Undefined means zero.

  bool operator==(const Pad&) const = default;
};

// The gathers take data and indices. An index counts from the end if it is negative, and one that is out of
// range fails the run. This one puts the indices' axes in the place of `axis`.
struct Gather {
  int64_t axis = 0;

  bool operator==(const Gather&) const = default;
};

// The result has the indices' shape, and each index stands in for its own position along `axis`.
struct GatherElements {
  int64_t axis = 0;

  bool operator==(const GatherElements&) const = default;
};

// The indices' last axis holds positions along the data's first axes after the shared `batch_axes`.
struct GatherND {
  int64_t batch_axes = 0;

  bool operator==(const GatherND&) const = default;
};

// Data [rows, width], with each of the updates [count, width] combined in turn into the row that the indices
// [count] name. Indices are as for the gathers.
struct Scatter {
  Reduction reduction = Reduction::none;  // With none, the last update of a row stays.

  bool operator==(const Scatter&) const = default;
};

enum class PoolKind : uint8_t { max, average, sum };  // A sum is of 8-bit integers, in int32.

// Over the spatial axes of [batch, channels, spatial...]. Padding never wins a maximum.
struct Pool {
  PoolKind kind = PoolKind::max;
  std::vector<int64_t> kernel;
  Window window;
  bool ceil_mode = false;          // The last window may hang over the padding's end.
  bool count_include_pad = false;  // An average counts the padding, though never that overhang.

  bool operator==(const Pool&) const = default;
};

// Keeps the rank: each of the `axes` gets the extent 1.
struct Reduce {
  Reduction reduction = Reduction::sum;
  std::vector<int64_t> axes;  // Rising.
  bool mean = false;          // Divides a sum by the number of its terms.
  // If defined, a formula as in Elementwise that gives the terms. Further inputs broadcast to the first.
  Expr term;

  bool operator==(const Reduce&) const = default;
};

struct Softmax {
  int64_t axis = 0;

  bool operator==(const Softmax&) const = default;
};

// (x - mean) / sqrt(variance + epsilon), over `axis` and those after it. Scale and bias are Elementwise
// nodes.
struct LayerNorm {
  int64_t axis = 0;
  double epsilon = 0;

  bool operator==(const LayerNorm&) const = default;
};

// Stages of its own, for what no other operator says. With no inputs it generates a tensor, such as a range.
struct Compute {
  std::string name;  // "shape", "range"...
  std::vector<Stage> stages;

  bool operator==(const Compute&) const = default;
};

// The rest are control operators. They have no definition, and make no kernel. The first three run even if no
// node reads them, because they give values to found dimensions (graph.h).

// Sets the dimension to its input, an int64 of rank 0. A value outside the dimension's range fails the run.
struct SetDimension {
  Expr dimension;

  bool operator==(const SetDimension&) const = default;
};

// What an If or a Loop gives. Each extent that is one of the found dimensions `varying` is set to the same
// extent of the tensor that becomes that result.
struct Results {
  std::vector<TensorType> types;
  std::vector<Expr> varying;

  bool operator==(const Results&) const = default;
};

// The node's inputs are those of `then`, and after them those of `otherwise`.
struct If {
  Expr condition;  // Over dimensions.
  std::shared_ptr<const Graph> then;
  std::shared_ptr<const Graph> otherwise;
  Results results;

  bool operator==(const If&) const = default;
};

// The node's inputs are the body's. The first `carried` of them are replaced by the body's first outputs
// after each iteration, and are the first results. Its other outputs are stacked along a new first axis. Of
// the next `scanned` inputs, whose first extent is `limit`, the body gets one row in each iteration.
struct Loop {
  std::shared_ptr<const Graph> body;
  int64_t carried = 0;
  int64_t scanned = 0;
  Expr iteration;  // A found dimension that counts from 0. To pass its range fails the run.
  Expr count;      // If defined, a found dimension that gets the number of iterations.
  Expr limit;      // If defined, the most iterations.
  Expr starts;     // Conditions over dimensions, before the first iteration and after each.
  Expr continues;
  Results results;

  bool operator==(const Loop&) const = default;
};

// One result of its input, which is an If or a Loop.
struct Result {
  int64_t index = 0;
  TensorType type;

  bool operator==(const Result&) const = default;
};

}  // namespace hone::op

namespace hone {

using Operator =
    std::variant<op::Input, op::Constant, op::Elementwise, op::MatMul, op::Conv, op::Transpose, op::Reshape,
                 op::Slice, op::Broadcast, op::Concat, op::Pad, op::Gather, op::GatherElements, op::GatherND,
                 op::Scatter, op::Pool, op::Reduce, op::Softmax, op::LayerNorm, op::Compute, op::SetDimension,
                 op::If, op::Loop, op::Result, op::BlockMatMul, op::Attention>;

bool is_control(const Operator& op);

// Plain for any but a matmul or a convolution.
op::Arithmetic arithmetic_of(const Operator& op);

// Whether it multiplies in float32, and only stores its second operand in 16 bits.
bool has_narrow_weights(op::Arithmetic arithmetic);

// The type that it rounds both operands to, if that is bfloat16 or float16.
std::optional<DType> narrow_type_of(op::Arithmetic arithmetic);

Expr argument(int64_t position, DType dtype);

// The operator's formula with `values[k]` for argument k. Values of the wrong type are bad input.
Expr apply_formula(const op::Elementwise& op, const std::vector<Expr>& values);

// What users see an operator or a task as. Only tasks are `copy` or `depthwise`.
enum class Kind : uint8_t {
  input,
  constant,
  reshape,
  broadcast,
  transpose,
  slice,
  elementwise,
  copy,
  matmul,
  conv,
  depthwise,
  pool,
  pad,
  concat,
  gather,
  scatter,
  reduce,
  softmax,
  layer_norm,
  compute,
  attention,
  control
};

Kind kind_of(const Operator& op);
std::string to_string(Kind kind);

// The kind and the attributes: "softmax axis=1". A constant's elements are left out.
std::string to_string(const Operator& op);

// The operator applied to inputs of these types. Types that do not suit it are bad input.
// Not for Input, Constant and the control operators.
Definition define(const Operator& op, const std::vector<TensorType>& inputs);

// The type of its result. A control operator that is no Result has a placeholder.
TensorType result_type(const Operator& op, const std::vector<TensorType>& inputs);

}  // namespace hone
