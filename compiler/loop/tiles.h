// AMX's eight tile registers, each of up to 16 rows of 64 bytes, as statements of the loop IR.
#pragma once

#include "compiler/loop/function.h"

namespace hone::loop {

inline constexpr int64_t kTiles = 8;
inline constexpr int64_t kMostTileRows = 16;
inline constexpr int64_t kTileRowBytes = 64;

// A tile argument is a constant register number.
enum class TileOp : uint8_t {
  configure,  // Loads a `tile_configuration` from an address. It must be a function's first tile op.
  release,    // The last tile op, so that the operating system need not save the tile registers.
  zero,       // Args: a tile.
  load,       // Args: a tile, the address of its first row, and the row stride in bytes.
  store,      // Args: as for `load`.
  // Args: tiles C, A and B. In 32-bit words, C[r][c] += the sum over k of dot(A[r][k], B[k][c]), where the
  // words are packed as Word::bytes or Word::bfloats.
  multiply_bytes,
  multiply_bfloats,
};

// AMX's 64-byte configuration, in which tile t has `rows[t]` full-width rows.
Expr tile_configuration(const std::vector<int64_t>& rows);

std::string describe_tile_op(const Statement& statement);

// Replaces the function's tile statements with plain loops, for a processor without AMX.
Function write_out_tiles(Function function);

}  // namespace hone::loop
