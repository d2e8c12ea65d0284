// The microkernel for targets whose dot product takes only unsigned bytes. B is stored 128 higher, so each
// row's sums start at minus that surplus: 128 times the sum of the row.
#pragma once

#include "compiler/schedules/gemm/nest.h"

namespace hone {

class UnsignedDot : public Microkernel {
 public:
  UnsignedDot(Nest& nest, SourceOfA& a);

  void prepare(const Site& block) override;
  void start(const Site& site, RegisterTile& tile) override;

 private:
  Expr surplus_of(const Site& block, const Expr& row);
  Expr place_of(const Site& block, const Expr& row) const;

  Nest& nest_;
  SourceOfA& a_;
  Expr surpluses_;  // A vector for each row.
};

}  // namespace hone
