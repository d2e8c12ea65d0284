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
  variable,   // Known by `name`.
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
  multiply_high,  // Of int32: the product's upper 32 bits.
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
  logistic,  // This and the next are the gates of activations, and may lose their precision near 0.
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
  clip_to_byte,  // An int32 as the nearest uint8.
  table,         // The int32 `numbers[args[0]]`, for a uint8.

  // In operators' definitions only.
  element,  // args[0] ? tensor number `integer` at indices args[2...] : args[1]. Reads only if args[0] holds.
  require,  // args[1], and the run ends as bad input unless args[0], the Requirement `integer`, holds.

  // In the loop IR only.
  offset,     // The address args[0] plus args[1] elements of `integer` bytes. A vector index gives a vector.
  load,       // From address args[0]; see `load` below. With a mask, args[1], idle lanes give args[2].
  broadcast,  // The scalar args[0] in every lane.
  lane_list,  // The constant integer vector `numbers`.
  shuffle,    // Lanes `numbers` of args[0] and args[1] laid end to end. One number gives a scalar.
  dot,        // args[0] plus the products of what each int32 of args[1] and args[2] holds: a Word.
  lookup,     // Entry args[0] of a table whose bits are `numbers`, modulo its length.
  gpu,        // The GpuOp `integer`.
};

// What an operator asks of its operands' values, where its result has no way to show a fault.
enum class Requirement : uint8_t { index_in_range, length_in_range, nonzero_divisor, number, suitable_shape };

// What has happened when it is not met: "an index is out of range".
std::string describe_breach(Requirement requirement);

// All lanes of a warp come to these together, so each is bound by a `let` of its own.
enum class GpuOp : uint8_t {
  exchange,  // args[0] of the lane whose number differs by the bits args[1].
  // Four 8x8 matrices of 16-bit elements, as four int32. Lane 8 * m + r gives the address args[0] of row r of
  // matrix m, and gets of each matrix the pair lane % 4 of row lane / 4.
  load_matrices,
  load_transposed_matrices,
  round_to_tf32,  // The bits of a float32, as tf32_bits gives them.
  // Four totals args[0] of a 16x8 tile, plus the product of 32 bytes of k in the fragments args[1] and
  // args[2].
  multiply_halves,
  multiply_tf32,
  multiply_bytes,  // uint8 by int8.
  multiply_bfloats,
  // For one thread alone: adds 1 to the counter at args[0], or sets it to 0 if it was args[1], and gives what
  // it was. What its block wrote before its last barrier is then seen by any block that arrives later.
  arrive,
};

// What 32 bits of a dot product's operands hold, the first element lowest.
enum class Word : uint8_t {
  bytes,           // Four uint8 on the left, and four int8 on the right.
  unsigned_bytes,  // Four uint8 on each side.
  byte_pairs,  // As `bytes`, if the products of the first two sum within int16, and those of the last two.
  // As `bytes`, but four words are two rows of eight bytes, and four totals are the 2x2 products of the rows.
  byte_matrices,
  halves,                // Two int16.
  bfloats,               // Two bfloat16, which are summed as float32.
  bfloat_matrices,       // As `bfloats`, in the rows of `byte_matrices`.
  float16s,              // Two float16. The total holds two as well, and each takes its own product.
  signed_bytes,          // Four int8 on each side.
  signed_byte_matrices,  // As `signed_bytes`, in the rows of `byte_matrices`.
  // As `bytes`, but the total holds two int16. Each takes two neighbouring products, and must not overflow.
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

  // Its value, if it is an integer or boolean constant.
  std::optional<int64_t> as_integer() const;
  bool is(int64_t value) const { return as_integer() == value; }

  // Whether the two are the same expression. `equal` builds a comparison.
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
// The upper half of a float32's bits, rounded to the nearest, as a uint32.
Expr bfloat16_bits(const Expr& value);
// A float32's bits with ten of its fraction left, rounded to the nearest and away from 0, as a uint32.
Expr tf32_bits(const Expr& value);
// The bits of the nearest float16 as a uint32, in arithmetic that every processor has.
Expr float16_bits(const Expr& value);

Expr element(int64_t tensor, DType dtype, const std::vector<Expr>& indices);
Expr element_if(const Expr& valid, int64_t tensor, DType dtype, const std::vector<Expr>& indices,
                const Expr& otherwise);
Expr require(Requirement requirement, const Expr& condition, const Expr& value);
// The value, which is about to become an integer and so must not be NaN.
Expr require_number(const Expr& value);

Expr offset(const Expr& address, const Expr& index, int64_t element_bytes);

// Reads `type.lanes` adjacent elements, aligned only to the element, or gathers them if `address` is a
// vector. `invariant` (kept in `integer`) promises that the memory does not change while the function runs.
// A mask has as many lanes as the type, one included.
Expr load(Type type, const Expr& address, bool invariant, const Expr& mask = {}, const Expr& otherwise = {});
Expr broadcast(const Expr& value, int lanes);
Expr lane_list(DType dtype, std::vector<int64_t> values);
Expr shuffle(const Expr& a, const Expr& b, std::vector<int64_t> lanes);
// The same bits, in another number of lanes.
Expr reinterpret(DType dtype, const Expr& vector);
Expr dot(Word word, const Expr& total, const Expr& left, const Expr& right);
// The index is int32, and the table has an entry for each of its lanes.
Expr lookup(const std::vector<float>& table, const Expr& index);
Expr gpu_operation(GpuOp op, Type type, std::vector<Expr> args);

std::string to_string(const Expr& expr);

}  // namespace hone
