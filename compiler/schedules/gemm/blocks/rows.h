// The source of A for weights in blocks.
#pragma once

#include "compiler/schedules/gemm/blocks/form.h"
#include "compiler/schedules/gemm/nest.h"

namespace hone {

// A row is a record for each group: its elements, and where they are rounded, the value of one step and the
// term that centres the weights. Rows that an instruction takes together share their records.
class GroupedRows : public SourceOfA {
 public:
  GroupedRows(Nest& nest, const BlockForm& form);

  void prepare(const Site& block) override;
  Row row(const Site& site, const Expr& row) override;

 private:
  void round_group(const Expr& values, const Expr& record, int64_t place);

  Nest& nest_;
  const BlockForm& form_;
  int64_t operand_bytes_;
  int64_t row_bytes_;
  Expr rows_;
};

}  // namespace hone
