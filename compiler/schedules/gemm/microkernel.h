// The innermost part of a GEMM: a tile of the result that stays in registers while K passes.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/loop/builder.h"

namespace hone {

// Paired products repeat their pattern after so many steps.
inline constexpr int64_t kStepsOfPairs = 6;

// The multiply-add instruction. One step of a microkernel reads `depth` elements of K from each row of A and
// column of B.
struct Instruction {
  Type accumulator;
  DType element = DType::float32;  // Of A, as the instruction reads it.
  int64_t depth = 1;
  std::optional<Word> word;  // Of a dot product. Without one, it is a fused multiply-add.
  int64_t pairs = 0;         // Among each six steps: up to two. See scaled/paired.h.
  int64_t registers = 0;     // That a tile and its operands may take.
  int64_t block = 0;         // The steps that share their scales, in Arithmetic::byte_blocks.
  bool in_tiles = false;     // AMX's. See matrix_tiles.h.

  int64_t step_bytes() const { return depth * size_of(element); }
  // An instruction that multiplies matrices holds two rows in each accumulator, and half as many columns.
  int64_t rows_together() const {
    return word == Word::byte_matrices || word == Word::signed_byte_matrices || word == Word::bfloat_matrices
               ? 2
               : 1;
  }
  // The steps in a pass of the inner loop are a multiple of this.
  int64_t steps_together() const {
    return pairs > 0 ? kStepsOfPairs : in_tiles ? loop::kMostTileRows : std::max<int64_t>(block, 1);
  }
  // What a step loads of A, and one vector of B.
  Type of_a() const;
  Type of_b() const { return {word ? DType::int32 : element, accumulator.lanes}; }
  bool fits(int64_t rows, int64_t vectors) const;
  // Whether a pair and a single step fit together, which keeps the adders and the multipliers equally busy.
  bool mixes(int64_t rows, int64_t vectors) const;
};

// Memory that a tile fetches into the second-level cache, evenly as it goes.
// It gives the lines for so many steps from `step` on.
using Lookahead = std::function<std::vector<Expr>(const Expr& step, int64_t steps)>;

inline constexpr int64_t kFetchedBytes = 64;  // By one prefetch.

// A Lookahead that prefetches `bytes` consecutive bytes for each step, starting at `first`.
Lookahead bytes_from(const Expr& first, int64_t bytes);

// A stretch of K, as a tile reads it.
struct Steps {
  using Read = std::function<Expr(int64_t position, const Expr& step)>;

  Expr count;
  int64_t unroll = 1;
  Read a;                        // A scalar for each row.
  Read b;                        // A vector for each column of vectors.
  std::vector<Lookahead> ahead;  // Some may be empty.
  Expr row_bytes;                // From one row of A to the next, where they are evenly spaced.

  // `size` of these steps, from `first` on. This object must outlive the result.
  Steps part(const Expr& first, const Expr& size) const;
};

class RegisterTile {
 public:
  // The accumulators start at zero.
  RegisterTile(loop::Builder& b, const Instruction& instruction, int64_t rows, int64_t vectors);
  RegisterTile(const RegisterTile&) = delete;
  RegisterTile& operator=(const RegisterTile&) = delete;
  virtual ~RegisterTile() = default;

  // Adds the outer product of each step.
  virtual void multiply(const Steps& steps);
  // The same, except that steps 0 and 1 of each six add (a0 + b1) * (a1 + b0). A second pair is steps 4
  // and 5.
  void multiply_in_pairs(const Steps& steps);

  // Gives each accumulator a new value.
  void update(const std::function<Expr(int64_t row, int64_t vector)>& value);
  const Expr& at(int64_t row, int64_t vector) const { return accumulators_[row * vectors_ + vector]; }

  // To and from memory, where a row has room for `width` columns.
  Expr stored(const Expr& address, int64_t width, int64_t row, int64_t vector) const;
  virtual void reload(const Expr& address, int64_t width);
  virtual void store(const Expr& address, int64_t width);
  // Accumulators that are matrices are taken apart into the result's rows.
  void store_rows(const Expr& address, int64_t width);

  // Adds the tile to float64 sums in memory, which start at zero unless `continues`, and takes on their
  // values.
  void add_to_wide(const Expr& address, int64_t width, const Expr& continues);

  // Replaces each accumulator's copy in memory with a function of its old value.
  void update_stored(const Expr& address, int64_t width,
                     const std::function<Expr(int64_t row, int64_t vector, const Expr& old)>& value);

 protected:
  void fetch(const Steps& steps, const Expr& step, int64_t count);

 private:
  void add_steps(const Steps& steps, const std::vector<Expr>& pair, const Expr& single);
  void for_each(const std::function<void(int64_t row, int64_t vector)>& body) const;
  Expr address_of(const Expr& address, int64_t width, int64_t row, int64_t vector, DType dtype) const;

  loop::Builder& b_;
  Instruction instruction_;
  int64_t rows_;
  int64_t vectors_;
  std::vector<Expr> accumulators_;
};

}  // namespace hone
