#include "compiler/import/onnx/sorting.h"

#include <bit>

#include "compiler/import/found_extents.h"

namespace hone::onnx_import {
namespace {

constexpr int64_t kWordBits = 32;

// One level of a bottom-up merge sort of indices into `keys` [rows, length]. `runs` is [rows, count, size].
// Each pair of runs is merged, and only its first `kept` indices are kept. For example, sorting the keys 7 3
// 9 1 upwards takes the runs [0] [1] [2] [3] to [1 0] [3 2], and then to [3 1 0 2].
//
// Every output position is computed independently (merge path): a binary search finds how many of the outputs
// before it come from the left run. Indices of `length` or more are padding, and sort last.
Value merge_runs(const Value& keys, const Value& runs, int64_t kept, bool largest) {
  const Expr size = runs.extent(2);
  const Expr absent = keys.extent(1);
  return compute("merge", keys.writer(), {keys, runs}, [&](Definition& d) {
    d.add(
        map_stage({runs.extent(0), ceil_div(runs.extent(1), 2), min(2 * size, kept)}, [&](const Indices& i) {
          const auto entry = [&](int64_t side, const Expr& place) {
            return read_or(d, 1, {i[0], 2 * i[1] + side, place}, absent);
          };
          // A tie goes to the left, whose indices are lower. NaN is larger than any number.
          const auto left_wins = [&](const Expr& left, const Expr& right) {
            const auto key = [&](const Expr& index) {
              return read_or(d, 0, {i[0], index}, integer(0, {keys.dtype()}));
            };
            const Expr high = key(largest ? left : right);
            const Expr low = key(largest ? right : left);
            return right >= absent || (left < absent && (low <= high || !equal(high, high)));
          };
          Expr taken = 0;
          for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size->integer)));
               step > 0; step /= 2) {
            const Expr more = taken + step;
            taken = select(more <= min(i[2], size) && left_wins(entry(0, more - 1), entry(1, i[2] - more)),
                           more, taken);
          }
          const Expr left = entry(0, taken);
          const Expr right = entry(1, i[2] - taken);
          return select(left_wins(left, right), left, right);
        }));
  });
}

Expr word(int64_t bits) { return integer(bits, {DType::uint32}); }
Expr shift_right(const Expr& bits, const Expr& count) { return apply(Op::shift_right, {bits, count}); }
Expr masked(const Expr& bits, int64_t mask) { return apply(Op::bit_and, {bits, word(mask)}); }

Expr count_bits(Expr x) {
  x = x - masked(shift_right(x, word(1)), 0x55555555);
  x = masked(x, 0x33333333) + masked(shift_right(x, word(2)), 0x33333333);
  return shift_right(masked(x + shift_right(x, word(4)), 0x0f0f0f0f) * word(0x01010101), word(24));
}

// The position of set bit number `rank` in the word, counting from 0 at the lowest set bit.
Expr find_bit(const Expr& bits, Expr rank) {
  Expr place = word(0);
  for (int64_t width = kWordBits / 2; width > 0; width /= 2) {
    const Expr below = count_bits(masked(shift_right(bits, place), (int64_t{1} << width) - 1));
    place = select(rank < below, place, place + word(width));
    rank = select(rank < below, rank, rank - below);
  }
  return place;
}

Value indices_in_constant(const Value& flags, const Tensor& known) {
  std::vector<int64_t> found;
  for (int64_t i = 0; i < known.size(); ++i) {
    if (known.integer_at(i) != 0) found.push_back(i);
  }
  const Tensor indices(DType::int64, {std::ssize(found)});
  std::ranges::copy(found, indices.elements<int64_t>().begin());
  return {flags.writer(), flags.writer().add_constant(indices)};
}

}  // namespace

Value sorted_indices(const Value& keys, const Expr& count, bool largest_first) {
  Value runs = compute("range", keys.writer(), {}, [&](Definition& d) {
    d.add(map_stage({keys.extent(0), std::max<int64_t>(keys.extent(1)->range.max, 1), 1},
                    [](const Indices& i) { return i[1]; }));
  });
  while (runs.extent(1)->integer > 1)
    runs = merge_runs(keys, runs, std::max<int64_t>(count->range.max, 1), largest_first);
  return reshape(slice(runs, 2, 0, count), {keys.extent(0), count});
}

Expr count_at_most(const Definition& definition, int64_t vector, const Expr& value) {
  const auto most = static_cast<uint64_t>(definition.type_of(vector).shape[0]->range.max);
  Expr count = 0;
  for (auto step = static_cast<int64_t>(std::bit_floor(most)); step > 0; step /= 2)
    count = select(read_or(definition, vector, {count + step - 1}, value + 1) <= value, count + step, count);
  return count;
}

// Packs the flags into 32-bit words, and takes a prefix sum of their popcounts. Each output then finds its
// word by binary search, and its bit within that word. With the flags 3, 40 and 45 set, the sums are 1 and 3,
// so output 2 is in word 1. It is that word's second set bit, 13, which gives 32 + 13 = 45.
Value indices_of_true(const Value& flags) {
  constexpr int64_t kTerms = 8;  // Terms added by each level of the prefix sum.
  GraphWriter& writer = flags.writer();
  if (const std::optional<Tensor> known = writer.constant_of(flags.id()))
    return indices_in_constant(flags, *known);
  const Expr length = ceil_div(flags.extent(0), kWordBits);
  const Value words = compute("pack_flags", writer, {flags}, [&](Definition& d) {
    d.add(reduce_stage({length}, Reduction::sum, {kWordBits}, [&](const Indices& i, const Indices& r) {
      const Expr flag = read_or(d, 0, {i[0] * kWordBits + r[0]}, boolean(false));
      return apply(Op::shift_left, {cast(DType::uint32, flag), cast(DType::uint32, r[0])});
    }));
  });
  const Value totals = compute("count_flags", writer, {words}, [&](Definition& d) {
    int64_t level = d.add(
        map_stage({length}, [&](const Indices& i) { return cast(DType::int64, count_bits(d.at(0, i))); }));
    for (int64_t distance = 1; distance < length->range.max; distance *= kTerms) {
      level = d.add(reduce_stage({length}, Reduction::sum, {kTerms}, [&](const Indices& i, const Indices& r) {
        return read_or(d, level, {i[0] - r[0] * distance}, 0);
      }));
    }
  });
  const Value count = compute("last", writer, {totals}, [&](Definition& d) {
    d.add(map_stage({}, [&](const Indices&) { return read_or(d, 0, {length - 1}, 0); }));
  });
  const Expr found = extent_in(count, 0, range_over_sizes(flags.extent(0)).max);
  return compute("find_flags", writer, {words, totals}, [&](Definition& d) {
    d.add(map_stage({found}, [&](const Indices& i) {
      const Expr own = count_at_most(d, 1, i[0]);
      const Expr bit =
          find_bit(read_or(d, 0, {own}, word(0)), cast(DType::uint32, i[0] - read_or(d, 1, {own - 1}, 0)));
      return min(own * kWordBits + cast(DType::int64, bit), flags.extent(0) - 1);
    }));
  });
}

}  // namespace hone::onnx_import
