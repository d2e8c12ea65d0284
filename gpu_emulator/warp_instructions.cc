// Instructions in which a warp's lanes work together: shuffles, ldmatrix and mma.
//
// The manual places a fragment's elements by a lane's `group`, lane / 4, and its `member`, lane % 4.
#include <cmath>
#include <cstring>

#include "gpu_emulator/decoder.h"
#include "support/error.h"
#include "support/small_float.h"

namespace hone::ptx {
namespace {

Effect shuffle(Decoder& d) {
  const bool is_whole_warp = bits_of_number(d.operands().at(3).at(0)) == 31 &&
                             static_cast<Mask>(bits_of_number(d.operands().at(4).at(0))) == ~Mask{0};
  if (!d.take("bfly") || !is_whole_warp) return {};
  return [to = d.slot(0), from = d.slot(1), distance = d.slot(2)](Warp& warp, Mask mask) {
    Register result;
    for (int lane = 0; lane < kLanes; ++lane)
      result[lane] = warp[from][(lane ^ warp[distance][lane]) % kLanes];
    assign(warp[to], result, mask);
  };
}

// ldmatrix. Each matrix has 8x8 16-bit elements, and eight lanes give its rows' addresses. A lane receives
// elements 2 * member and 2 * member + 1 of row `group`, of the matrix or of its transpose.
Effect load_matrices(Decoder& d) {
  if (!d.take("m8n8") || !d.take("x4") || !d.take("shared")) return {};
  const Operand& place = d.operands().at(1);
  return [to = d.slots(0), base = d.slot(1), offset = place.size() > 1 ? bits_of_number(place[1]) : 0,
          is_transposed = d.take("trans")](Warp& warp, Mask mask) {
    std::array<std::array<uint16_t, 8>, kLanes> rows{};
    Register addresses = warp[base];
    for (int lane = 0; lane < kLanes; ++lane) {
      addresses[lane] = static_cast<uint32_t>(addresses[lane] + offset);
      if (addresses[lane] % 16 != 0) throw failure("its address is misaligned");
      // Read as no thread (-1): other lanes receive the row, so even a write by this lane is a race.
      std::memcpy(&rows[lane], warp.shared->read(addresses[lane], 16, -1), 16);
    }
    count_bank_conflicts(addresses, mask, 16, *warp.counts);
    for (size_t matrix = 0; matrix < to.size(); ++matrix) {
      const auto at = [&](int row, int column) -> uint64_t {
        return is_transposed ? rows[8 * matrix + column][row] : rows[8 * matrix + row][column];
      };
      for (int lane = 0; lane < kLanes; ++lane)
        warp[to[matrix]][lane] = at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16;
    }
  };
}

constexpr int kMostDepth = 32;
// Indexed by A's row or B's column, then by k.
using Factor = std::array<std::array<double, kMostDepth>, 16>;

// Unpacks a fragment of A or B. A register holds consecutive elements along k. Successive registers cycle
// through the `blocks` of eight rows, and then advance along k by what a group's four lanes hold. For A in
// m16n8k16, lane 0's registers hold k = 0, 1 of row 0, k = 0, 1 of row 8, k = 8, 9 of row 0, and k = 8, 9 of
// row 8.
void gather_factor(Warp& warp, const std::vector<Slot>& fragment, Format f, size_t blocks, Factor& factor) {
  const size_t packed = 32 / f.bits;
  for (size_t r = 0; r < fragment.size(); ++r) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      for (size_t k = 0; k < packed; ++k) {
        const uint64_t bits = warp[fragment[r]][lane] >> f.bits * k;
        factor[lane / 4 + 8 * (r % blocks)][(lane % 4 + 4 * (r / blocks)) * packed + k] =
            f.kind == 't'   ? f.to_real(bits & ~uint64_t{0x1fff})
            : f.kind == 'h' ? from_bfloat16(static_cast<uint16_t>(bits))
            : f.kind == 'f' ? f.to_real(bits)
                            : static_cast<double>(static_cast<int64_t>(f.clean(bits)));
      }
    }
  }
}

// The manual does not specify how mma rounds its sums. Rounding toward zero is the worst case, because its
// errors accumulate.
double truncated(double sum) {
  const auto nearest = static_cast<float>(sum);
  return std::isfinite(nearest) && std::abs(nearest) > std::abs(sum) ? std::nextafter(nearest, 0.0F)
                                                                     : nearest;
}

// D = A * B + C. Element i of C and D is at row group + 8 * (i / 2), column 2 * member + i % 2.
Effect multiply_matrices(Decoder& d) {
  const std::vector<Format> formats = d.formats();
  const size_t depth = d.operands().at(2).size() * 4 * 32 / formats.at(2).bits;
  if (!d.take("m16n8k" + std::to_string(depth)) || !d.take("row") || !d.take("col") ||
      formats[0].bits != 32 || depth > kMostDepth)
    return {};
  return [=, to = d.slots(0), a = d.slots(1), b = d.slots(2), c = d.slots(3)](Warp& warp, Mask) {
    Factor left;
    Factor right;
    gather_factor(warp, a, formats[1], 2, left);
    gather_factor(warp, b, formats[2], 1, right);
    std::array<Register, 4> results;
    for (size_t i = 0; i < results.size(); ++i) {
      for (size_t lane = 0; lane < kLanes; ++lane) {
        double sum = 0;
        for (size_t k = 0; k < depth; ++k)
          sum += left[lane / 4 + 8 * (i / 2)][k] * right[lane % 4 * 2 + i % 2][k];
        const uint64_t before = warp[c.at(i)][lane];
        results[i][lane] = formats[0].kind == 'f'
                               ? formats[0].from_real(truncated(formats[0].to_real(before) + sum))
                               : before + static_cast<int64_t>(sum);
      }
    }
    for (size_t i = 0; i < results.size(); ++i) warp[to.at(i)] = results[i];
  };
}

}  // namespace

Effect decode_warp_wide(Decoder& d) {
  if (d.name() == "shfl" && d.take("sync")) return shuffle(d);
  if (d.name() == "ldmatrix" && d.take("sync") && d.take("aligned")) return load_matrices(d);
  if (d.name() == "mma" && d.take("sync") && d.take("aligned")) return multiply_matrices(d);
  return {};
}

}  // namespace hone::ptx
