#include "compiler/schedules/gemm/scaled/paired.h"

#include "compiler/schedules/gemm/epilogue.h"
#include "compiler/schedules/gemm/formats.h"

namespace hone {
namespace {

class PairedProducts : public Microkernel {
 public:
  PairedProducts(Nest& nest, const ScaledRows& rows) : nest_(nest), rows_(rows) {}

  void start(const Site& site, RegisterTile& tile) override {
    nest_.b.when(!is_plain(site), [&] {
      tile.update([&](int64_t row, int64_t vector) {
        return rows_.of_columns(site.panel, nest_.instruction.pairs, vector) +
               rows_.fact_of(site, site.row_at(row), ScaledRows::start_of_pairs);
      });
    });
  }

  void multiply(const Site& site, RegisterTile& tile, const Steps& steps) override {
    // The plain sum takes the weights at their own size, so that it overflows no sooner than it must.
    Steps plain = steps;
    plain.unroll = 1;
    plain.b = [&](int64_t vector, const Expr& step) {
      return steps.b(vector, step) * rows_.of_columns(site.panel, 0, vector);
    };
    nest_.b.when(!is_plain(site), [&] { tile.multiply_in_pairs(steps); }, [&] { tile.multiply(plain); });
  }

  void finish(const Site& site, RegisterTile& tile) override {
    const Expr plain = nest_.b.let(is_plain(site));
    std::vector<Expr> columns;
    for (int64_t vector = 0; vector < nest_.vectors_in(site); ++vector)
      columns.push_back(nest_.b.let(select(plain, real(1), rows_.of_columns(site.panel, 0, vector))));
    // Adding zero turns the -0 of a row or column of zeros into the +0 of a plain sum.
    tile.update([&](int64_t row, int64_t vector) {
      return fma(tile.at(row, vector) * columns[vector],
                 rows_.fact_of(site, site.row_at(row), ScaledRows::scale), real(0));
    });
  }

 private:
  Expr is_plain(const Site& site) const {
    Expr any = rows_.fact_of(site, site.row_at(0), ScaledRows::is_unsafe);
    for (int64_t row = 1; row < site.height; ++row)
      any = apply(Op::bit_or, {any, rows_.fact_of(site, site.row_at(row), ScaledRows::is_unsafe)});
    return any > 0;
  }

  Nest& nest_;
  const ScaledRows& rows_;
};

}  // namespace

bool suits_pairs(const Task& task, const Target& target) {
  return target.may_have_add_pipes && suits_scaling(task, target);
}

void emit_paired(Nest& nest, const Operands& operands) {
  ScaledRows rows(nest, operands);
  PackedWeights weights(nest, {.header_bytes = rows.layout().first_panel * size_of(DType::float32)});
  PairedProducts microkernel(nest, rows);
  FusedEpilogue epilogue(nest, operands);
  nest.kernel.packings[1] = scaled_packing(nest.task, operands, rows.layout());
  nest.emit(rows, weights, microkernel, epilogue);
}

}  // namespace hone
