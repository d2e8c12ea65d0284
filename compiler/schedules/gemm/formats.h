// The formats of a GEMM's B: packed at build time, packed as the kernel runs, or read where it lies.
#pragma once

#include "compiler/schedules/gemm/operands.h"

namespace hone {

// A constant B as [batch, panel, run..., step, column in the panel, element in the step].
Definition packing_of_b(const Task& task, const Operands& operands, int64_t width, bool narrow);

// Weights that were packed at build time, in the order in which the nest reads them.
class PackedWeights : public FormatOfB {
 public:
  struct Format {
    int64_t operand = 1;
    int64_t header_bytes = 0;  // Before the first panel.
    int64_t rows_in_step = 1;  // Of the panel's width.
    bool narrow = false;       // int16 is stored as int8, or float32 in 16 bits, and widened as it is read.
  };

  PackedWeights(Nest& nest, const Format& format) : nest_(nest), format_(format) {}

  void prepare(const Site& chunk) override;
  Expr read(const Site& site, int64_t vector, const Expr& step) override {
    return read_row(site, vector, step, 0);
  }
  Lookahead lookahead(const Site& site) override;

  Expr read_row(const Site& site, int64_t vector, const Expr& step, const Expr& row_in_step) const;
  Expr address_of(const Expr& batch, const Expr& panel, const Expr& group, const Expr& step) const;

 private:
  int64_t column_bytes() const { return nest_.instruction.step_bytes() / (format_.narrow ? 2 : 1); }
  int64_t step_bytes() const { return format_.rows_in_step * nest_.cut.width * column_bytes(); }

  Nest& nest_;
  Format format_;
  Expr chunk_;
  Expr next_;
};

// A B that is only known at run time. Unless it is read in place, each chunk of a panel is packed before the
// tiles that use it.
class ComputedB : public FormatOfB {
 public:
  ComputedB(Nest& nest, const Operands& operands, bool packs);

  void prepare(const Site& chunk) override;
  Expr read(const Site& site, int64_t vector, const Expr& step) override;
  Lookahead lookahead(const Site& site) override;

 private:
  // B in place: the address of its first element, and its strides in elements.
  struct Strides {
    Expr corner;
    Expr k;
    Expr column;
  };

  std::optional<Strides> strides_at(const Expr& batch, const Indices& run) const;
  bool lies_in_words(const Stretch& run) const;
  Expr read_element(const Site& site, const Indices& run, const Expr& k, int64_t vector);
  Expr read_step(const Site& site, const Stretch& run, const Expr& step, int64_t vector);
  Expr packed_at(const Expr& step, int64_t vector) const;

  Nest& nest_;
  const Operands& operands_;
  Expr packed_;
};

}  // namespace hone
