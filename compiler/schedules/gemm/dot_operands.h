// Inside this folder: a product whose operands are read as words of 32 bits (64 for matrices), each of
// several steps of k.
#pragma once

#include "compiler/loop/builder.h"
#include "compiler/schedules/gemm/product.h"
#include "support/target.h"

namespace hone {

struct DotProduct : Product {
  Word word = Word::halves;
  int64_t group = 2;  // Steps in a word.

  // Whether each run of the left operand is whole words where it lies. If not, it is staged.
  bool direct = false;
  bool must_pack_rows = false;  // The target's instruction cannot read them where they lie, even when staged.
  Shape left_shape;             // With its padding.
  Layout left_layout;

  DotProduct(const Task& task, const Target& target);

  // A run's last word may reach past its end, where the right operand has zeros.
  Expr run_words() const { return ceil_div(depth, group); }
  Expr words() const { return element_count(outer_depth) * run_words(); }

  int64_t word_bytes() const { return word == Word::byte_matrices ? 8 : 4; }
  int64_t rows_together() const { return word == Word::byte_matrices ? 2 : 1; }
  bool has_bytes() const { return group > 2; }
  DType element_dtype() const;  // In a word.
  DType total_dtype() const { return word == Word::bfloats ? DType::float32 : DType::int32; }
  Expr as_element(const Expr& value) const;
};

// Whether the right operand is packed at build time.
bool is_prepacked(const Task& task);

// Covers 0..count-1 with the widest vectors of at most so many lanes, the last of which may overlap the one
// before it.
void cover(loop::Builder& b, const Expr& count, int64_t most,
           const std::function<void(const Expr& first, int lanes)>& body);

// Copies `count` values that lie `stride` apart into adjacent elements of words.
void copy_run(loop::Builder& b, const DotProduct& product, const Target& target, DType dtype,
              const Expr& from, const Expr& stride, const Expr& to, const Expr& count);

// A phase that writes the left operand to `staged`, as the product's `left_layout` says.
loop::Function stage_left(const Task& task, const DotProduct& product, const Target& target,
                          const Expr& staged);

// A constant right operand as [batch, panel, word, column in the panel, step in the word].
Definition pack_right(const Task& task, const DotProduct& product, int64_t width, DType stored);

}  // namespace hone
