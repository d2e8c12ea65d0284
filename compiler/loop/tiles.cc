#include "compiler/loop/tiles.h"

#include <algorithm>
#include <array>
#include <span>

#include "compiler/loop/builder.h"

namespace hone::loop {
namespace {

// Offsets in AMX's configuration: of each tile's bytes per row (16 bits), and of its row count (8 bits).
constexpr int64_t kWidthsAt = 16;
constexpr int64_t kHeightsAt = 48;
constexpr Type kRow{DType::uint8, kTileRowBytes};
constexpr int kWords = kTileRowBytes / 4;

// Emulates AMX. The configuration and then the tiles are kept on the stack, and every loop reads its row
// count from that configuration.
class PlainTiles {
 public:
  void rewrite(std::vector<Statement>& block) {
    std::vector<Statement> plain;
    for (Statement& statement : block) {
      if (statement.action == Action::tile) {
        write_out(static_cast<TileOp>(statement.args[0]->integer), std::span(statement.args).subspan(1));
        std::ranges::move(b_.finish().body, std::back_inserter(plain));
        continue;
      }
      // A call's body is a function of its own.
      if (statement.action != Action::call) rewrite(statement.body);
      rewrite(statement.otherwise);
      plain.push_back(std::move(statement));
    }
    block = std::move(plain);
  }

 private:
  Expr row_of(const Expr& tile, const Expr& row) const {
    return offset(state_, 1 + tile * kMostTileRows + row, kTileRowBytes);
  }

  void for_each_row(const Expr& tile, const Builder::Body& body) {
    b_.loop("tile_row", 0,
            cast(DType::int64, load({DType::uint8}, offset(state_, kHeightsAt + tile, 1), false)), body);
  }

  void multiply(Word word, const Expr& c, const Expr& a, const Expr& b) {
    const Type sums{word == Word::bytes ? DType::int32 : DType::float32, kWords};
    for_each_row(c, [&](const Expr& row) {
      for_each_row(b, [&](const Expr& k) {
        b_.store(row_of(c, row), dot(word, load(sums, row_of(c, row), false),
                                     load({DType::int32}, offset(row_of(a, row), k, 4), false),
                                     load({DType::int32, kWords}, row_of(b, k), false)));
      });
    });
  }

  void write_out(TileOp op, std::span<const Expr> args) {
    if (op == TileOp::release) return;
    if (op == TileOp::configure) {
      state_ = b_.allocate((1 + kTiles * kMostTileRows) * kTileRowBytes, "tile_state");
      return b_.store(state_, load(kRow, args[0], false));
    }
    if (op == TileOp::multiply_bytes || op == TileOp::multiply_bfloats)
      return multiply(op == TileOp::multiply_bytes ? Word::bytes : Word::bfloats, args[0], args[1], args[2]);
    for_each_row(args[0], [&](const Expr& row) {
      const Expr inside = row_of(args[0], row);
      if (op == TileOp::zero) return b_.store(inside, integer(0, kRow));
      const Expr outside = offset(args[1], row * args[2], 1);
      op == TileOp::load ? b_.store(inside, load(kRow, outside, false))
                         : b_.store(outside, load(kRow, inside, false));
    });
  }

  Builder b_;
  Expr state_;
};

}  // namespace

Expr tile_configuration(const std::vector<int64_t>& rows) {
  std::vector<int64_t> bytes(kTileRowBytes);
  bytes[0] = 1;  // The only palette.
  for (size_t tile = 0; tile < rows.size(); ++tile) {
    bytes[kWidthsAt + 2 * tile] = kTileRowBytes;
    bytes[kHeightsAt + tile] = rows[tile];
  }
  return lane_list(DType::uint8, std::move(bytes));
}

std::string describe_tile_op(const Statement& statement) {
  constexpr std::array kNames{"configure",      "release",         "zero", "load", "store",
                              "multiply_bytes", "multiply_bfloats"};
  std::string text = std::string("tile ") + kNames.at(statement.args[0]->integer);
  for (size_t k = 1; k < statement.args.size(); ++k)
    text += (k > 1 ? ", " : " ") + to_string(statement.args[k]);
  return text;
}

Function write_out_tiles(Function function) {
  PlainTiles().rewrite(function.body);
  return function;
}

}  // namespace hone::loop
