// Every knob of every family. Users see the knobs' names and values, so those must not change; docs/tuning.md
// explains them. features.cc turns them into the cost model's features.
#pragma once

#include "compiler/schedules/space/schedule.h"

namespace hone {

// Several families.
inline constexpr Knob<int64_t> kVectorWidth{.name = "vector_width", .if_absent = 1};
inline constexpr Knob<int64_t> kUnroll{.name = "unroll", .if_absent = 1};

// GEMMs.
enum class GemmAlgorithm : uint8_t {
  direct,
  paired,
  half_paired,
  strassen,
  tiles,
  winograd2,
  winograd3,
  winograd4,
  winograd5,
  winograd6
};
enum class Weights : uint8_t { whole, lean, wide, narrow, bytes };
enum class LoopOrder : uint8_t { nkm, knm, kmn };  // Of panels, chunks and tiles, the outermost first.
enum class Split : uint8_t { blocks, panels, depth };
enum class Packing : uint8_t { in_place, packed };
enum class Padding : uint8_t { apart, folded };
enum class VectorAxis : uint8_t { n, m };

inline constexpr Knob<GemmAlgorithm> kAlgorithm{
    .name = "algorithm",
    .words = {"direct", "paired", "half_paired", "strassen", "tiles", "winograd2", "winograd3", "winograd4",
              "winograd5", "winograd6"},
    .is_specific = true};
inline constexpr Knob<Weights> kWeights{"weights", {"whole", "lean", "wide", "narrow", "bytes"}};
inline constexpr Knob<LoopOrder> kLoopOrder{"loop_order", {"nkm", "knm", "kmn"}};
inline constexpr Knob<Split> kSplit{"split", {"blocks", "panels", "depth"}};
inline constexpr Knob<TileShape> kTile{"tile"};
inline constexpr Knob<int64_t> kMBlock{"m_block"};
inline constexpr Knob<int64_t> kNBlock{"n_block"};
inline constexpr Knob<int64_t> kKBlock{"k_block"};
inline constexpr Knob<bool> kPrefetch{"prefetch"};
inline constexpr Knob<int64_t> kPrefetchBytes{"prefetch_bytes"};
inline constexpr Knob<bool> kPrefetchOfA{"prefetch_a"};
inline constexpr Knob<bool> kPrefetchOfC{"prefetch_c"};
inline constexpr Knob<Packing> kPackingOfA{"a", {"in_place", "packed"}};
inline constexpr Knob<Packing> kPackingOfB{"b", {"in_place", "packed"}};
inline constexpr Knob<Padding> kPadding{"pad", {"apart", "folded"}};
inline constexpr Knob<VectorAxis> kVectorAxis{"vector_axis", {"n", "m"}};

// The side of a Winograd algorithm's output tile, the m of F(m x m, r x r). 1 for other algorithms.
constexpr int64_t side_of(GemmAlgorithm algorithm) {
  return std::max<int64_t>(
      static_cast<int64_t>(algorithm) - static_cast<int64_t>(GemmAlgorithm::winograd2) + 2, 1);
}

// Fused kernels.
inline constexpr Knob<int64_t> kBand{"band"};

// Windows, planes and rows.
inline constexpr Knob<int64_t> kTileLength{.name = "tile", .if_absent = 1};
inline constexpr Knob<int64_t> kChannelBlock{"c_block"};

// Movement and pads.
enum class PadCopy : uint8_t { elements, rows };

inline constexpr Knob<int64_t> kFusedAxes{.name = "fused_axes", .if_absent = 1};
inline constexpr Knob<PadCopy> kPadCopy{"copy", {"elements", "rows"}};

// Every family on a Hexagon.
enum class DspAccess : uint8_t { unaligned, aligned };

inline constexpr Knob<DspAccess> kAccess{"access", {"unaligned", "aligned"}};
inline constexpr Knob<bool> kPrefetchData{"prefetch_data"};
inline constexpr Knob<int64_t> kParts{"parts"};
inline constexpr Knob<bool> kVtcm{"vtcm"};

namespace gpu {

enum class ByteInstruction : uint8_t { dp4a, mma };
// How blocks that share one tile's K add their accumulators: in a second launch, or in the block that ends
// last. Without `split_k`, a block has a whole tile, or under stream-K an equal share of all tiles' steps.
enum class Fixup : uint8_t { launch, last_block, none, stream_k };
enum class Epilogue : uint8_t { registers, shared };
enum class Conversion : uint8_t { on_the_way, first };

inline constexpr Knob<TileShape> kWarpTile{"warp_tile"};
inline constexpr Knob<TileShape> kWarps{"warps"};
inline constexpr Knob<int64_t> kSplitK{.name = "split_k", .if_absent = 1};
inline constexpr Knob<int64_t> kDepthBytes{"depth_bytes"};
inline constexpr Knob<int64_t> kStages{"stages"};
inline constexpr Knob<int64_t> kRegisters{"registers"};
inline constexpr Knob<ByteInstruction> kInstruction{"instruction", {"dp4a", "mma"}};
inline constexpr Knob<Conversion> kConvert{"convert", {"inline", "first"}};
inline constexpr Knob<Fixup> kFixup{"fixup", {"launch", "last_block", "none", "stream_k"}};
inline constexpr Knob<Epilogue> kEpilogue{"epilogue", {"registers", "shared"}};
inline constexpr Knob<int64_t> kRowBlocks{.name = "row_blocks", .if_absent = 1};
inline constexpr Knob<int64_t> kThreads{"threads"};
inline constexpr Knob<int64_t> kRowThreads{"row_threads"};

}  // namespace gpu
}  // namespace hone
