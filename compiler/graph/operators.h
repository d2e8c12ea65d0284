// The core operators, to which the importers lower everything else. Each has one result, and `define` gives
// its semantics. Axes are logical, in ONNX's order: memory layouts are chosen later.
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

// Applies `formula` to each element. In it, `argument(k, dtype)` stands for input k, broadcast as in NumPy.
struct Elementwise {
  std::string name;  // "add", "relu", "gelu"...
  Expr formula;

  bool operator==(const Elementwise&) const = default;
};

// The precision in which a matmul, a convolution or attention multiplies.
enum class Arithmetic : uint8_t {
  plain,
  widened,   // 8- or 16-bit integers, multiplied and accumulated in int32.
  bfloat16,  // Float32 operands are first rounded to bfloat16. An operand may already be bfloat16.
  float16,   // Likewise for float16. A CPU also accumulates short runs of K in float16.
  tf32,
  float16_weights,  // Float32, of which only the second operand is rounded to float16.
  // A matmul of uint8 by int8, with K split into equal blocks. Each block's int32 sum is scaled, and the
  // blocks are accumulated in float32. Three more inputs give A's scales [..., rows, blocks], B's scales
  // [blocks, columns], and each block's initial int32 sum [blocks, columns].
  byte_blocks,
  bfloat16_weights,  // Float32 by bfloat16, in float32.
};

// Two inputs of rank 2 or more, whose batch axes broadcast. A transpose swaps that input's last two axes.
struct MatMul {
  bool transpose_a = false;
  bool transpose_b = false;
  Arithmetic arithmetic = Arithmetic::plain;

  bool operator==(const MatMul&) const = default;
};

// Float32 data [..., K] times the transpose of weights [N, K] that are quantised in blocks along K.
// A weight is (code - zero) * scale. The inputs after the data are:
//   codes   uint8 [N, K * bits / 8], with each byte's first code in its lowest bits
//   scales  [N, K / block]
//   zeros   [N, K / block], only with `has_zeros`. Otherwise the zero point is 2^(bits - 1).
struct BlockMatMul {
  int64_t bits = 4;    // 2, 4 or 8.
  int64_t block = 32;  // A multiple of 16.
  bool has_zeros = false;
  bool rounds_data = false;  // Quantise the data to int8, with a scale for each `group()` elements of a row.

  int64_t group() const { return block % 32 == 0 ? 32 : 16; }
  bool operator==(const BlockMatMul&) const = default;
};

// Scaled dot-product attention, with a float32 result. Input 0 is the keys and input 1 the values, each
// [batch, key heads, keys, size]. Each key head serves a group of adjacent query heads (grouped-query
// attention). The Stage members are formulas over further inputs, so that a mask or a rotary embedding takes
// no memory. All but `query` are optional, and have no body when absent.
struct Attention {
  Stage query;                // [batch, heads, queries, size]
  Stage bias;                 // [batch, heads, queries, keys], added to the scores last.
  Stage first;                // [batch, queries]: the first key that a query attends to.
  Stage end;                  // [batch, queries]: one past the last such key.
  Stage sink;                 // [heads]: the score of one more key, whose value is zero.
  double scale = 1;           // Multiplies the query-key products.
  double cap = 0;             // Unless it is 0, a scaled product x becomes cap * tanh(x / cap).
  bool zeroes_nan = false;    // A query whose softmax is NaN gives zeros.
  bool bias_selects = false;  // A bias of kMasking or less replaces the score, even a NaN score.
  // The precision of the two GEMMs on a GPU. A kernel also rounds the softmax weights, at a scale that
  // depends on its schedule.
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
  int64_t padding = 0;  // The value that the data is padded with.

  bool operator==(const Conv&) const = default;
};

// Whether this is a 3x3 convolution with one group, stride 1 and dilation 1.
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

// One entry for each axis. A negative pad crops the axis, and cropping happens before padding.
struct Pad {
  std::vector<int64_t> before;
  std::vector<int64_t> after;
  PadMode mode = PadMode::constant;
  Expr value;  // For PadMode::constant: a constant of the input's type. Undefined means zero.

  bool operator==(const Pad&) const = default;
};

// The three gathers take data and indices. A negative index counts from the end, and one that is out of range
// fails the run. Gather replaces the data's `axis` with the indices' axes.
struct Gather {
  int64_t axis = 0;

  bool operator==(const Gather&) const = default;
};

// The result has the indices' shape. For axis 0, result[i, j] = data[indices[i, j], j].
struct GatherElements {
  int64_t axis = 0;

  bool operator==(const GatherElements&) const = default;
};

// The indices' last axis holds coordinates along the data's leading axes, after the shared `batch_axes`.
struct GatherND {
  int64_t batch_axes = 0;

  bool operator==(const GatherND&) const = default;
};

// Takes data [rows, width], indices [count] and updates [count, width]. Update k is combined into row
// indices[k] of the data, in order of k. Indices are treated as in the gathers.
struct Scatter {
  Reduction reduction = Reduction::none;  // With none, a row's last update wins.

  bool operator==(const Scatter&) const = default;
};

enum class PoolKind : uint8_t { max, average, sum };  // `sum` adds 8-bit integers in int32.

// Over the spatial axes of [batch, channels, spatial...]. Padding never wins a maximum.
struct Pool {
  PoolKind kind = PoolKind::max;
  std::vector<int64_t> kernel;
  Window window;
  bool ceil_mode = false;          // The last window may hang over the padding's end.
  bool count_include_pad = false;  // An average counts the padding, though never that overhang.

  bool operator==(const Pool&) const = default;
};

// Whether no window can lie wholly in the padding, for data of this shape.
bool always_meets_data(const Pool& pool, const Shape& data);

// Keeps the rank: each of the `axes` gets the extent 1.
struct Reduce {
  Reduction reduction = Reduction::sum;
  std::vector<int64_t> axes;  // Ascending.
  bool mean = false;          // Divides a sum by the number of its terms.
  // If defined, an Elementwise formula whose results are reduced. Further inputs broadcast to the first.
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

// Custom stages, for what no other operator expresses. With no inputs it generates a tensor, such as a range.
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

// The result types of an If or a Loop. `varying` lists found dimensions that appear as extents in `types`. At
// run time, each is set to the matching extent of the tensor that the body produced.
struct Results {
  std::vector<TensorType> types;
  std::vector<Expr> varying;

  bool operator==(const Results&) const = default;
};

// The node's inputs are those of `then`, and after them those of `otherwise`.
struct If {
  Expr condition;  // An expression over dimensions.
  std::shared_ptr<const Graph> then;
  std::shared_ptr<const Graph> otherwise;
  Results results;

  bool operator==(const If&) const = default;
};

// The node's inputs match the body's inputs. The first `carried` are loop-carried: after each iteration the
// body's first outputs replace them, and their final values are the first results. The body's other outputs
// are stacked along a new first axis, as the remaining results. The next `scanned` inputs have `limit` as
// their first extent, and the body gets one row of each in every iteration.
struct Loop {
  std::shared_ptr<const Graph> body;
  int64_t carried = 0;
  int64_t scanned = 0;
  Expr iteration;  // A found dimension that counts from 0. Exceeding its range fails the run.
  Expr count;      // If defined, a found dimension that gets the number of iterations.
  Expr limit;      // If defined, the maximum number of iterations.
  Expr starts;     // Conditions over dimensions, tested before the first iteration and after each one.
  Expr continues;
  Results results;

  bool operator==(const Loop&) const = default;
};

// Selects result `index` of its input, which is an If or a Loop.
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

// `plain` for any operator but a matmul, a convolution or attention.
op::Arithmetic arithmetic_of(const Operator& op);

// Whether the arithmetic multiplies in float32, with only the second operand stored in 16 bits.
bool has_narrow_weights(op::Arithmetic arithmetic);

// The type that the arithmetic rounds both operands to, if that is bfloat16 or float16.
std::optional<DType> narrow_type_of(op::Arithmetic arithmetic);

Expr argument(int64_t position, DType dtype);

// The operator's formula with `values[k]` for argument k. Values of the wrong type are bad input.
Expr apply_formula(const op::Elementwise& op, const std::vector<Expr>& values);

// The kind that users see for an operator or a task. Only tasks are `copy` or `depthwise`.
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

// The operator's definition for inputs of these types. Types that the operator does not accept are bad input.
// Not for Input, Constant and the control operators.
Definition define(const Operator& op, const std::vector<TensorType>& inputs);

// The operator's result type. SetDimension, If and Loop get a placeholder type.
TensorType result_type(const Operator& op, const std::vector<TensorType>& inputs);

}  // namespace hone
