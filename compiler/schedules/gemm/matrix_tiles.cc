#include "compiler/schedules/gemm/matrix_tiles.h"

#include "compiler/schedules/vector/long_sum.h"

namespace hone {
namespace {

using loop::TileOp;

// AMX's tile registers are numbered with the four accumulators first.
constexpr int64_t kFirstOfA = 4;
constexpr int64_t kFirstOfB = 6;
constexpr int64_t kWordBytes = 4;

const Expr& address_read_by(const Expr& load) { return load->args[0]; }

class SumsInTiles : public RegisterTile {
 public:
  SumsInTiles(Nest& nest, const Site& site, int64_t rows)
      : RegisterTile(nest.b, nest.instruction, 0, 0),
        nest_(nest),
        first_rows_(site.height > rows ? std::vector<int64_t>{0, site.height - rows}
                                       : std::vector<int64_t>{0}),
        vectors_(nest.vectors_in(site)) {
    for_each_tile([&](int64_t half, int64_t vector) { nest.b.tile(TileOp::zero, {2 * half + vector}); });
  }

  void multiply(const Steps& steps) override {
    loop::Builder& b = nest_.b;
    const TileOp product =
        nest_.instruction.word == Word::bytes ? TileOp::multiply_bytes : TileOp::multiply_bfloats;
    b.loop("pass", 0, steps.count / loop::kMostTileRows, [&](const Expr& pass) {
      const Expr step = pass * loop::kMostTileRows;
      // Each operand is loaded just before its first product, so that the loads overlap the products.
      for_each_tile([&](int64_t half, int64_t vector) {
        if (vector == 0) {
          const Expr first =
              offset(address_read_by(steps.a(0, step)), first_rows_[half] * steps.row_bytes, 1);
          b.tile(TileOp::load, {kFirstOfA + half, first, steps.row_bytes});
        }
        if (half == 0) {
          b.tile(TileOp::load,
                 {kFirstOfB + vector, address_read_by(steps.b(vector, step)), nest_.cut.width * kWordBytes});
        }
        b.tile(product, {2 * half + vector, kFirstOfA + half, kFirstOfB + vector});
      });
      fetch(steps, step, loop::kMostTileRows);
    });
  }

  void reload(const Expr& address, int64_t width) override { move(TileOp::load, address, width); }
  void store(const Expr& address, int64_t width) override { move(TileOp::store, address, width); }

 private:
  void for_each_tile(const std::function<void(int64_t half, int64_t vector)>& body) const {
    for (int64_t tile = 0; tile < std::ssize(first_rows_) * vectors_; ++tile)
      body(tile / vectors_, tile % vectors_);
  }

  void move(TileOp op, const Expr& address, int64_t width) {
    for_each_tile([&](int64_t half, int64_t vector) {
      const int64_t first = first_rows_[half] * width + vector * nest_.instruction.accumulator.lanes;
      nest_.b.tile(op, {2 * half + vector, offset(address, first, kWordBytes), width * kWordBytes});
    });
  }

  Nest& nest_;
  std::vector<int64_t> first_rows_;  // Of each half.
  int64_t vectors_;
};

}  // namespace

bool suits_tiles(const Task& task, const Target& target) {
  if (!target.has_tiles || arithmetic_of(task.anchor) == op::Arithmetic::byte_blocks) return false;
  const Operands operands(task, target);
  const std::optional<Word> word = operands.instruction.word;
  // A longer sum of floats goes through float64, as long_sum.h says.
  return word == Word::bytes ||
         (word == Word::bfloats && operands.whole_depth()->range.max <= kDeepestPlainProduct);
}

MatrixTiles::MatrixTiles(Nest& nest) : nest_(nest), rows_(nest.cut.tiling.height()) {
  if (rows_ > loop::kMostTileRows) rows_ = (rows_ + 1) / 2;
}

void MatrixTiles::start_phase() {
  std::vector<int64_t> rows(kFirstOfB, rows_);
  rows.resize(loop::kTiles, loop::kMostTileRows);
  const Expr configuration = nest_.b.allocate(loop::kTileRowBytes, "configuration");
  nest_.b.store(configuration, loop::tile_configuration(rows));
  nest_.b.tile(TileOp::configure, {configuration});
}

void MatrixTiles::end_phase() { nest_.b.tile(TileOp::release); }

std::unique_ptr<RegisterTile> MatrixTiles::make_tile(Nest& nest, const Site& site) {
  return std::make_unique<SumsInTiles>(nest, site, rows_);
}

}  // namespace hone
