// AMX's eight tile registers, each of up to 16 rows of 64 bytes, as statements of the loop IR.
#pragma once

#include "compiler/loop/function.h"

namespace hone::loop {

inline constexpr int64_t kTiles = 8;
inline constexpr int64_t kMostTileRows = 16;
inline constexpr int64_t kTileRowBytes = 64;

// Tiles are named by constants.
enum class TileOp : uint8_t {
  configure,  // From the address of `tile_configuration`. It comes before the others, in each function.
  release,    // It comes last, so that the system need not save the tiles.
  zero,       // A tile.
  load,       // A tile, the address of its first row, and the bytes from row to row.
  store,      // Likewise.
  // Tiles C, A and B. Word c of row r of C takes the dot products of each word k of row r of A with word c of
  // row k of B, as Word::bytes or Word::bfloats.
  multiply_bytes,
  multiply_bfloats,
};

// The 64 bytes that give each tile so many whole rows.
Expr tile_configuration(const std::vector<int64_t>& rows);

std::string describe_tile_op(const Statement& statement);

// The same function with plain loops in the place of its tile statements, for a processor that has no tiles.
Function write_out_tiles(Function function);

}  // namespace hone::loop
