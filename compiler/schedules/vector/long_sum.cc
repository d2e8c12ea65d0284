#include "compiler/schedules/vector/long_sum.h"

namespace hone {

LongSum::LongSum(loop::Builder& b, Reduction reduction, std::vector<Expr> accumulators, const Expr& terms)
    : b_(b), accumulators_(std::move(accumulators)) {
  if (reduction != Reduction::sum || terms->range.max <= kTermsInABlock) return;
  for (const Expr& accumulator : accumulators_) {
    if (accumulator->type.dtype == DType::float32)
      wide_.push_back(b_.declare(real(0, {DType::float64, accumulator->type.lanes}), "wide"));
  }
}

void LongSum::for_each_block(const Expr& count, int64_t stride,
                             const std::function<void(const Expr&, const Expr&)>& body) {
  if (wide_.empty()) return body(0, count);
  const int64_t size = kTermsInABlock * stride;
  b_.loop("block", 0, ceil_div(count, size), [&](const Expr& block) {
    body(block * size, b_.let(min(count - block * size, size), "size"));
    for (size_t k = 0; k < wide_.size(); ++k) {
      b_.assign(wide_[k], wide_[k] + cast(DType::float64, accumulators_[k]));
      b_.assign(accumulators_[k], real(0));
    }
  });
}

void LongSum::finish() {
  for (size_t k = 0; k < wide_.size(); ++k) b_.assign(accumulators_[k], cast(DType::float32, wide_[k]));
}

}  // namespace hone
