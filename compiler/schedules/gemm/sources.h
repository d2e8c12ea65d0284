// The sources of a GEMM's A: where it lies, and packed block by block.
#pragma once

#include "compiler/schedules/gemm/operands.h"

namespace hone {

// A convolution's data, with no padded copy: a pixel in the padding reads a row of the padding's value.
class PaddedImage {
 public:
  PaddedImage(Nest& nest, const Expr& channels);

  void start_phase();
  // The indices count from the start of the padding.
  SourceOfA::Row pixel(Indices indices) const;

 private:
  Nest& nest_;
  Expr channels_;
  Expr padding_;
};

// The operand itself, or its staged copy.
class RowsInPlace : public SourceOfA {
 public:
  RowsInPlace(Nest& nest, const Operands& operands);

  void start_phase() override;
  Row row(const Site& site, const Expr& row) override { return at(site.batch, row, site.run); }
  Row at(const Expr& batch, const Expr& row, const Stretch& run) const;

 private:
  Nest& nest_;
  const Operands& operands_;
  Expr staged_;
  std::optional<PaddedImage> image_;
};

// Each row holds all of its runs, one after another. Rows that an instruction takes together are interleaved.
class PackedRows : public SourceOfA {
 public:
  PackedRows(Nest& nest, const Operands& operands);

  void start_phase() override { source_.start_phase(); }
  void prepare(const Site& block) override;
  Row row(const Site& site, const Expr& row) override;

  Expr address_of(const Site& block, const Expr& row) const;
  // Where a run of the row lies before it is packed.
  Expr source_of(const Site& block, const Expr& row, const Indices& run);
  void pack(const Site& block, const Expr& row);
  Expr capacity() const { return nest_.prepared_rows() * operands_.parts; }  // In rows.

 private:
  Nest& nest_;
  const Operands& operands_;
  RowsInPlace source_;
  int64_t step_bytes_;
  int64_t row_bytes_;
  Expr rows_;
};

}  // namespace hone
