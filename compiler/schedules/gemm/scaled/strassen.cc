#include "compiler/schedules/gemm/scaled/strassen.h"

#include <algorithm>
#include <array>

#include "compiler/schedules/gemm/epilogue.h"

namespace hone {
namespace {

constexpr int64_t kBytes = 4;

// In a smaller GEMM, Strassen's extra additions cost more than the multiplication that they save.
constexpr int64_t kLeastRows = 32;
constexpr int64_t kLeastDepth = 128;
constexpr int64_t kLeastColumns = 128;

// Quarters are numbered 0 to 3, for 11, 12, 21 and 22. A factor is `first + sign * second`.
struct Factor {
  int64_t first = 0;
  int64_t sign = 0;
  int64_t second = 0;
};

struct Product {
  Factor a;
  Factor b;
  std::array<int64_t, 4> signs;  // The product's sign in each quarter of C, or 0.
};

// Strassen's seven products. The `kSumsOfB` whose B operand is a sum of two quarters come first.
constexpr int64_t kSumsOfB = 5;
constexpr std::array<Product, 7> kProducts{{{{0, 1, 3}, {0, 1, 3}, {1, 0, 0, 1}},
                                            {{0}, {1, -1, 3}, {0, 1, 0, 1}},
                                            {{2, -1, 0}, {0, 1, 1}, {0, 0, 0, 1}},
                                            {{3}, {2, -1, 0}, {1, 0, 1, 0}},
                                            {{1, -1, 3}, {2, 1, 3}, {1, 0, 0, 0}},
                                            {{0, 1, 1}, {3}, {-1, 1, 0, 0}},
                                            {{2, 1, 3}, {0}, {0, 0, 1, -1}}}};
constexpr int64_t kPlanes = kProducts.size();

Expr add_signed(const Expr& sum, int64_t sign, const Expr& term) {
  if (sign == 0) return sum;
  return sum.defined() ? apply(sign > 0 ? Op::add : Op::sub, {sum, term}) : term;
}

class SumsOfRows : public SourceOfA {
 public:
  SumsOfRows(Nest& nest, const Operands& operands)
      : nest_(nest),
        last_row_(operands.rows - 1),
        rows_(nest, operands),
        row_stride_(in_odd_lines(nest.extents.steps, DType::float32, nest.target)),
        plane_stride_(in_odd_lines(nest.prepared_rows() * row_stride_, DType::float32, nest.target)),
        factors_(nest.for_prepared_rows(kPlanes * plane_stride_ * kBytes)) {}

  void start_phase() override { rows_.start_phase(); }

  // Scales A's rows one vector's worth at a time, and adds their quarters while they are still in the cache.
  void prepare(const Site& block) override {
    loop::Builder& b = nest_.b;
    const int64_t pairs = nest_.instruction.accumulator.lanes / 2;
    b.loop("pairs", 0, ceil_div(block.end_row - block.first_row, pairs), [&](const Expr& group) {
      const Expr first = b.let(block.first_row + group * pairs, "first");
      const Expr end = b.let(min(first + pairs, block.end_row), "end");
      rows_.prepare({.batch = block.batch,
                     .first_row = 2 * first,
                     .end_row = min(2 * end, last_row_ + 1),
                     .origin = 2 * block.origin});
      b.loop("pair", first, end, [&](const Expr& pair) { add_quarters(block, pair); });
    });
  }

  Row row(const Site& site, const Expr& row) override {
    return {factors_, (position(site, site.plane, row) + site.run.first) * kBytes, kBytes};
  }

  // With an odd number of rows, the last pair repeats the last row.
  Expr row_of(const Expr& pair, const Expr& lower) const { return min(2 * pair + lower, last_row_); }
  Expr address_of(const Site& block, const Expr& pair, int64_t lower) const {
    return rows_.address_of({.origin = 2 * block.origin}, row_of(pair, lower));
  }
  Expr fact_of(const Site& block, const Expr& pair, int64_t lower, ScaledRows::Fact fact) const {
    return rows_.fact_of({.origin = 2 * block.origin}, row_of(pair, lower), fact);
  }
  const ScaledRows& scaled() const { return rows_; }

 private:
  Expr position(const Site& block, const Expr& plane, const Expr& pair) const {
    return plane * plane_stride_ + (pair - block.origin) * row_stride_;
  }

  void add_quarters(const Site& block, const Expr& pair) {
    loop::Builder& b = nest_.b;
    const Type type = nest_.instruction.accumulator;
    const std::array rows{b.let(address_of(block, pair, 0)), b.let(address_of(block, pair, 1))};
    for_each_vector(b, nest_.extents.steps, {type.lanes}, [&](const std::vector<Lanes>& group) {
      const Lanes& steps = group[0];
      std::array<Expr, 4> quarters;
      for (int64_t k = 0; k < 4; ++k) {
        const Expr from = offset(rows.at(k / 2), k % 2 * nest_.extents.steps + steps.first, kBytes);
        quarters.at(k) = b.let(load(type, from, false, steps.mask()));
      }
      for (int64_t plane = 0; plane < kPlanes; ++plane) {
        const Factor& factor = kProducts.at(plane).a;
        b.store(offset(factors_, position(block, plane, pair) + steps.first, kBytes),
                add_signed(quarters.at(factor.first), factor.sign, quarters.at(factor.second)));
      }
    });
  }

  Nest& nest_;
  Expr last_row_;
  ScaledRows rows_;
  int64_t row_stride_;
  int64_t plane_stride_;
  Expr factors_;
};

class SumsOfWeights : public FormatOfB {
 public:
  SumsOfWeights(Nest& nest, const ScaledLayout& layout)
      : nest_(nest), layout_(layout), sums_(nest.local(nest.cut.chunk_steps * layout.width * kBytes)) {}

  void prepare(const Site& /*chunk*/) override {}

  void dispatch(const Site& site, const loop::Builder::Block& body) override {
    loop::Builder& b = nest_.b;
    const auto of_plane = [&](int64_t Factor::* field) {
      Expr value = kProducts[0].b.*field;
      for (int64_t plane = 1; plane < kPlanes; ++plane)
        value = select(equal(site.plane, plane), kProducts.at(plane).b.*field, value);
      return b.let(value);
    };
    first_ = b.let(address_of(site.panel, of_plane(&Factor::first), site.chunk.start), "b");
    second_ = b.let(address_of(site.panel, of_plane(&Factor::second), site.chunk.start), "b");
    sign_ = b.let(cast(DType::float32, of_plane(&Factor::sign)), "sign");
    factor_ = b.let(select(site.plane < kSumsOfB, sums_, first_), "b");
    body();
  }

  Expr read(const Site& /*site*/, int64_t vector, const Expr& step) override {
    return read_from(factor_, vector, step);
  }

  // Prefetching the four quarters of B's next chunk is divided among the tiles of all seven products.
  Lookahead lookahead(const Site& site) override {
    const int64_t tiles = nest_.tiles_in_block();
    const int64_t for_quarter = kPlanes * tiles / 4;
    const int64_t share = ceil_div(layout_.width * kBytes, for_quarter)->integer;
    const Expr turn = nest_.b.let(site.plane * tiles + site.place);
    const auto [panel, start] = nest_.next_chunk(site);
    const Expr quarter = address_of(panel, min(turn / for_quarter, 3), start);
    return bytes_from(nest_.b.let(offset(quarter, turn % for_quarter * nest_.cut.chunk_steps * share, 1)),
                      share);
  }

  Expr add_and_keep(int64_t vector, const Expr& step) {
    Expr sum = nest_.b.let(fma(read_from(second_, vector, step), sign_, read_from(first_, vector, step)));
    nest_.b.store(place_in(sums_, vector, step), sum);
    return sum;
  }

  Expr address_of(const Expr& panel, const Expr& quarter, const Expr& step) const {
    const Expr steps = (2 * panel + quarter % 2) * layout_.steps + quarter / 2 * (layout_.steps / 2) + step;
    return offset(nest_.vectorizer->memory_of(1).address, layout_.first_panel + steps * layout_.width,
                  kBytes);
  }

  Expr read_from(const Expr& chunk, int64_t vector, const Expr& step) const {
    return load(nest_.instruction.accumulator, place_in(chunk, vector, step), false);
  }

 private:
  Expr place_in(const Expr& chunk, int64_t vector, const Expr& step) const {
    return offset(chunk, step * layout_.width + vector * nest_.instruction.accumulator.lanes, kBytes);
  }

  Nest& nest_;
  const ScaledLayout& layout_;
  Expr sums_;
  Expr first_;  // These four are of the plane that is being emitted.
  Expr second_;
  Expr sign_;
  Expr factor_;
};

class FirstTileAdds : public Microkernel {
 public:
  FirstTileAdds(Nest& nest, SumsOfWeights& weights) : nest_(nest), weights_(weights) {}

  void multiply(const Site& site, RegisterTile& tile, const Steps& steps) override {
    Steps adding = steps;
    adding.unroll = 1;
    adding.b = [&](int64_t vector, const Expr& step) { return weights_.add_and_keep(vector, step); };
    // With a fixed number of rows in one block, no shorter tile comes first.
    const bool can_be_first = site.height == nest_.cut.tiling.height() || !nest_.extents.rows.as_integer() ||
                              nest_.cut.row_blocks.count->range.max > 1;
    nest_.b.when(
        boolean(can_be_first) && equal(site.place, 0) && site.plane < kSumsOfB,
        [&] { tile.multiply(adding); }, [&] { tile.multiply(steps); });
  }

 private:
  Nest& nest_;
  SumsOfWeights& weights_;
};

// The epilogue: combines the seven products into C's four quarters, which overwrite the first four products.
class SumsOfProducts : public Epilogue {
 public:
  SumsOfProducts(Nest& nest, const Operands& operands, const SumsOfRows& rows, const SumsOfWeights& weights)
      : nest_(nest), operands_(operands), rows_(rows), weights_(weights) {}

  void prefetch(const Site& site) override {
    nest_.b.loop("quarter", 0, select(is_last(site), 4 * site.height, 0), [&](const Expr& place) {
      prefetch_row(nest_, site, result_in(site, site.row_at(place / 4), place % 4));
    });
  }

  // A tile is finished as soon as it has its last product, so that its writes overlap the next tile's sums.
  void finish_tile(const Site& site, RegisterTile& tile, const Expr& room) override {
    loop::Builder& b = nest_.b;
    tile.store(room, nest_.cut.width);
    const Expr first = site.row_at(0);
    b.loop("pair", first, select(is_last(site), site.row_at(site.height - 1) + 1, first),
           [&](const Expr& pair) {
             const auto is_unsafe = [&](int64_t lower) {
               return rows_.fact_of(site, pair, lower, ScaledRows::is_unsafe) > 0;
             };
             b.when(
                 is_unsafe(0) || is_unsafe(1), [&] { sum_plainly(site, pair); },
                 [&] { add_products(site, pair); });
             b.loop("quarter", 0, 4, [&](const Expr& quarter) {
               finish_row(nest_, site, b.let(nest_.sums_at(site, quarter, pair)),
                          result_in(site, pair, quarter));
             });
           });
  }

 private:
  static Expr is_last(const Site& site) { return equal(site.plane, kPlanes - 1); }

  std::function<Indices(const Expr&)> result_in(const Site& site, const Expr& pair, const Expr& quarter) {
    const Expr row = nest_.b.let(rows_.row_of(pair, quarter / 2), "row");
    const Expr skipped = (site.panel + quarter % 2) * nest_.cut.width;
    return [=, this, batch = site.batch](const Expr& column) {
      return operands_.result_at(batch, row, column + skipped);
    };
  }

  Expr place_of(const Site& site, int64_t plane, const Expr& pair, int64_t vector) const {
    return offset(nest_.sums_at(site, plane, pair), vector * nest_.instruction.accumulator.lanes, kBytes);
  }

  Expr column_scales(const Site& site, int64_t right, int64_t vector) const {
    return rows_.scaled().of_columns(2 * site.panel + right, 0, vector);
  }

  // Adding zero turns the -0 of a row or column of zeros into the +0 of a plain sum.
  void keep(const Site& site, const Expr& pair, int64_t quarter, int64_t vector, const Expr& sum) {
    nest_.b.store(place_of(site, quarter, pair, vector),
                  fma(sum, rows_.fact_of(site, pair, quarter / 2, ScaledRows::scale), real(0)));
  }

  void add_products(const Site& site, const Expr& pair) {
    for (int64_t vector = 0; vector < nest_.vectors_in(site); ++vector) {
      std::array<Expr, 4> sums;
      for (int64_t plane = 0; plane < kPlanes; ++plane) {
        const Expr product =
            nest_.b.let(load(nest_.instruction.accumulator, place_of(site, plane, pair, vector), false));
        for (size_t k = 0; k < 4; ++k)
          sums.at(k) = add_signed(sums.at(k), kProducts.at(plane).signs.at(k), product);
      }
      for (int64_t k = 0; k < 4; ++k)
        keep(site, pair, k, vector, sums.at(k) * column_scales(site, k % 2, vector));
    }
  }

  // Recomputes an unsafe pair of rows as an ordinary GEMM. B's column scales are undone before multiplying,
  // so that the sums overflow no sooner than they must.
  void sum_plainly(const Site& site, const Expr& pair) {
    const int64_t vectors = nest_.vectors_in(site);
    RegisterTile tile(nest_.b, nest_.instruction, 2, 2 * vectors);
    const auto read_a = [&](int64_t lower, const Expr& step) {
      return load({DType::float32}, offset(rows_.address_of(site, pair, lower), step, kBytes), false);
    };
    const auto read_b = [&](int64_t vector, const Expr& step) {
      return weights_.read_from(weights_.address_of(site.panel, vector / vectors, 0), vector % vectors,
                                step) *
             column_scales(site, vector / vectors, vector % vectors);
    };
    tile.multiply({.count = 2 * nest_.extents.steps, .a = read_a, .b = read_b});
    for (int64_t k = 0; k < 4 * vectors; ++k)
      keep(site, pair, k / vectors, k % vectors, tile.at(k / (2 * vectors), k % (2 * vectors)));
  }

  Nest& nest_;
  const Operands& operands_;
  const SumsOfRows& rows_;
  const SumsOfWeights& weights_;
};

}  // namespace

bool suits_strassen(const Task& task, const Target& target) {
  if (!suits_scaling(task, target)) return false;
  const Operands operands(task, target);
  return task.typical(operands.rows) >= kLeastRows && operands.whole_depth()->integer >= kLeastDepth &&
         operands.columns->integer >= kLeastColumns &&
         (operands.columns % (4 * operands.instruction.accumulator.lanes)).is(0);
}

void emit_strassen(Nest& nest, const Operands& operands) {
  SumsOfRows rows(nest, operands);
  SumsOfWeights weights(nest, rows.scaled().layout());
  FirstTileAdds microkernel(nest, weights);
  SumsOfProducts products(nest, operands, rows, weights);
  nest.kernel.packings[1] = scaled_packing(nest.task, operands, rows.scaled().layout());
  nest.emit(rows, weights, microkernel, products);
}

}  // namespace hone
