// Typed, immutable expressions: the extents of shapes, the formulas that define operators, and the
// values of the loop IR.
//
// Scalar int64 arithmetic is kept as a canonical polynomial, and folded with what the variables' ranges
// prove. So `(i * 32 + j) / 32 == i` when j is in 0..31, and equal extents compare equal.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "support/dtype.h"

namespace hone {

struct Type {
  DType dtype = DType::int64;
  int lanes = 1;

  bool operator==(const Type&) const = default;
};

// Inclusive bounds on an integer. The extreme values stand for "unbounded".
struct Range {
  int64_t min = std::numeric_limits<int64_t>::min();
  int64_t max = std::numeric_limits<int64_t>::max();

  bool operator==(const Range&) const = default;
};

enum class Op : uint8_t {
  constant,   // `integer` or `real`, in every lane.
  variable,   // Identified by `name`.
  dimension,  // The dynamic dimension `name`, which is dims[integer] at run time.

  sum,      // integer + numbers[0] * args[0] + ...; scalar int64 only.
  product,  // args[0] * args[1] * ...; scalar int64 only.

  // Integers wrap around. Dividing one by zero gives zero, so an operator that divides adds a `require`.
  add,
  sub,
  mul,
  div,            // Integers round toward zero.
  floor_div,      // Integers only, by a divisor that is positive or zero.
  min,            // args[0] if either is NaN.
  max,            // args[0] if either is NaN.
  fma,            // args[0] * args[1] + args[2], rounded once.
  multiply_high,  // The upper 32 bits of the product of two int32.
  neg,
  abs,
  sqrt,
  floor,
  ceil,
  round,  // Ties go to even.

  // The interpreter calls libm for these; compiler/loop expands them, so the code generator never sees one.
  exp,
  log,
  erf,
  tanh,
  logistic,  // The gates of SiLU and GELU: this op and the next. Results near 0 may lose precision.
  normal_cdf,
  sin,
  cos,
  pow,

  less,  // Comparisons are false if either side is NaN.
  less_equal,
  equal,
  bit_and,  // On booleans too.
  bit_or,
  bit_xor,
  shift_left,    // Shifting by the width or more moves every bit out.
  shift_right,   // Arithmetic for signed types.
  select,        // args[0] ? args[1] : args[2]. Both sides are computed.
  cast,          // Floats go to integers toward zero and saturate, NaN to 0. To boolean it means "not zero".
  bitcast,       // Between types of one size.
  clip_to_byte,  // Saturates an int32 to uint8.
  table,         // The int32 `numbers[args[0]]`, where args[0] is a uint8.

  // In operators' definitions only.
  element,  // args[0] ? tensor number `integer` at indices args[2...] : args[1]. Reads only if args[0] holds.
  require,  // Gives args[1]. If args[0] is false, the run fails with the Requirement `integer`.

  // In the loop IR only.
  offset,     // The address args[0] plus args[1] elements of `integer` bytes. A vector index gives a vector.
  load,       // From address args[0]; see `load` below. Lanes masked off by args[1] give args[2].
  broadcast,  // The scalar args[0] in every lane.
  lane_list,  // The constant integer vector `numbers`.
  shuffle,    // Lanes `numbers` of the concatenation of args[0] and args[1]. One number gives a scalar.
  dot,        // args[0] plus a dot product in each int32 of args[1] and args[2], packed as Word `integer`.
  lookup,     // Entry args[0], modulo the length, of a float32 table whose bit patterns are `numbers`.
  gpu,        // The GpuOp `integer`.
};

// A precondition on an operator's input values, for errors that its result cannot represent.
enum class Requirement : uint8_t { index_in_range, length_in_range, nonzero_divisor, number, suitable_shape };

// The error message for a violated requirement: "an index is out of range".
std::string describe_breach(Requirement requirement);

// Except for `arrive`, these are warp-level operations, which all lanes of a warp must reach together. So
// each is bound by a `let` of its own.
enum class GpuOp : uint8_t {
  exchange,  // A butterfly shuffle: gives args[0] of the lane whose number is this lane's xor args[1].
  // PTX's ldmatrix: loads four 8x8 matrices of 16-bit elements, as four int32 in each lane. Lane 8 * m + r
  // supplies the address args[0] of row r of matrix m. From each matrix, a lane gets pair number lane % 4 of
  // row lane / 4.
  load_matrices,
  load_transposed_matrices,
  round_to_tf32,  // Rounds the bits of a float32, as `tf32_bits` does.
  // PTX's mma: args[0] holds this lane's four accumulators of a 16x8 tile. Adds the product of the A and B
  // fragments args[1] and args[2], which span 32 bytes of K.
  multiply_halves,
  multiply_tf32,
  multiply_bytes,  // uint8 by int8.
  multiply_bfloats,
  // An atomic increment, for one thread of a block to run. Adds 1 to the counter at args[0], or resets it to
  // 0 if it was args[1], and gives the old value. Any block that arrives later sees what this block wrote
  // before its last barrier.
  arrive,
};

// How elements are packed into each 32-bit word of a dot product's operands, the first in the lowest bits.
enum class Word : uint8_t {
  bytes,           // Four uint8 in the lhs, and four int8 in the rhs.
  unsigned_bytes,  // Four uint8 on each side.
  byte_pairs,      // As `bytes`, but products 0 + 1 and 2 + 3 must each fit in int16, as for pmaddubsw.
  // As `bytes`, but four words form two rows of eight bytes, and four accumulators take the 2x2 dot products
  // of the rows, as in Arm's usmmla.
  byte_matrices,
  halves,                // Two int16.
  bfloats,               // Two bfloat16, which are summed as float32.
  bfloat_matrices,       // As `bfloats`, arranged like `byte_matrices`.
  float16s,              // Two float16. The accumulator is two float16 too, one for each product.
  signed_bytes,          // Four int8 on each side.
  signed_byte_matrices,  // As `signed_bytes`, arranged like `byte_matrices`.
  // As `bytes`, but the accumulator is two int16. Each sums two adjacent products, and must not overflow.
  bytes_in_halves,
};

struct ExprNode;

class Expr {
 public:
  Expr() = default;  // Undefined.

  // An int64 constant.
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Expr(T value) : Expr(index_constant(static_cast<int64_t>(value))) {}  // NOLINT(*-explicit-*)

  explicit Expr(std::shared_ptr<const ExprNode> node) : node_(std::move(node)) {}

  bool defined() const { return node_ != nullptr; }
  const ExprNode* operator->() const { return node_.get(); }
  const ExprNode* node() const { return node_.get(); }

  // The value of an integer or boolean constant; otherwise nothing.
  std::optional<int64_t> as_integer() const;
  bool is(int64_t value) const { return as_integer() == value; }

  // Structural equality. To build a comparison node, use `equal`.
  friend bool operator==(const Expr& a, const Expr& b);

 private:
  static Expr index_constant(int64_t value);

  std::shared_ptr<const ExprNode> node_;
};

struct ExprNode {
  Op op = Op::constant;
  Type type;
  std::vector<Expr> args;
  int64_t integer = 0;
  double real = 0;
  std::vector<int64_t> numbers;
  std::string name;
  Range range;        // Given for variables and dimensions; derived for other scalar int64 values.
  uint64_t hash = 0;  // Of the structure; the same in every process.
};

struct ExprHash {
  size_t operator()(const Expr& expr) const { return expr->hash; }
};

// Builds and simplifies a node. The functions below are the readable way to call it.
Expr make_expr(ExprNode node);

Expr integer(int64_t value, Type type);  // Converted if the type is a float.
Expr real(double value,
          Type type = {DType::float32});  // Rounded to the type, so name float64 to keep its digits.
Expr boolean(bool value, int lanes = 1);
Expr variable(std::string name, Type type = {}, Range range = {});
Expr dimension(std::string name, int64_t position, Range range);

// Operands must have one type, except that a scalar is broadcast to meet a vector, and a constant
// takes the other side's type. So `x * 2` and `x * real(0.5)` suit any float x.
Expr apply(Op op, std::vector<Expr> args);

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);  // Op::floor_div for integers, Op::div for floats.
Expr operator%(const Expr& a, const Expr& b);  // a - a / b * b.
Expr operator-(const Expr& a);
Expr operator<(const Expr& a, const Expr& b);
Expr operator<=(const Expr& a, const Expr& b);
Expr operator>(const Expr& a, const Expr& b);
Expr operator>=(const Expr& a, const Expr& b);
Expr operator&&(const Expr& a, const Expr& b);
Expr operator||(const Expr& a, const Expr& b);
Expr operator!(const Expr& a);
Expr equal(const Expr& a, const Expr& b);
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
// These are NaN if either operand is.
Expr min_or_nan(const Expr& a, const Expr& b);
Expr max_or_nan(const Expr& a, const Expr& b);
Expr ceil_div(const Expr& a, const Expr& b);
Expr fma(const Expr& a, const Expr& b, const Expr& c);
Expr select(const Expr& condition, const Expr& then, const Expr& otherwise);
Expr cast(DType dtype, const Expr& value);
Expr bitcast(DType dtype, const Expr& value);
Expr clip_to_byte(const Expr& value);
Expr table(std::vector<int64_t> entries, const Expr& index);
// Rounds a float32 to the nearest bfloat16, and gives its bits as a uint32.
Expr bfloat16_bits(const Expr& value);
// Rounds a float32 to tf32 (ten mantissa bits, ties away from 0), and gives its bits as a uint32.
Expr tf32_bits(const Expr& value);
// The bits of the nearest float16, as a uint32. Needs no float16 instructions.
Expr float16_bits(const Expr& value);

Expr element(int64_t tensor, DType dtype, const std::vector<Expr>& indices);
Expr element_if(const Expr& valid, int64_t tensor, DType dtype, const std::vector<Expr>& indices,
                const Expr& otherwise);
Expr require(Requirement requirement, const Expr& condition, const Expr& value);
// Gives `value`, and fails the run if it is NaN. For floats that are about to be converted to integers.
Expr require_number(const Expr& value);

Expr offset(const Expr& address, const Expr& index, int64_t element_bytes);

// Reads `type.lanes` adjacent elements, aligned only to the element, or gathers them if `address` is a
// vector. `invariant` (kept in `integer`) promises that the memory does not change while the function runs. A
// mask has as many lanes as `type`, so a scalar load takes a scalar mask.
Expr load(Type type, const Expr& address, bool invariant, const Expr& mask = {}, const Expr& otherwise = {});
Expr broadcast(const Expr& value, int lanes);
Expr lane_list(DType dtype, std::vector<int64_t> values);
Expr shuffle(const Expr& a, const Expr& b, std::vector<int64_t> lanes);
// A bitcast that changes the element size, and so the number of lanes.
Expr reinterpret(DType dtype, const Expr& vector);
Expr dot(Word word, const Expr& total, const Expr& left, const Expr& right);
// An in-register table lookup. `index` is an int32 vector with as many lanes as `table` has entries.
Expr lookup(const std::vector<float>& table, const Expr& index);
Expr gpu_operation(GpuOp op, Type type, std::vector<Expr> args);

std::string to_string(const Expr& expr);

}  // namespace hone
