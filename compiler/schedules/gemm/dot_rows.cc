#include "compiler/schedules/gemm/dot_rows.h"

#include <numeric>

#include "compiler/schedules/gemm/dot_panels.h"

namespace hone {
namespace {

constexpr int32_t kFourTimes128 = static_cast<int32_t>(0x80808080);
// A shorter run is summed word by word.
constexpr int64_t kWordsForAVector = 4;

Expr sum_of_lanes(loop::Builder& b, Expr vector) {
  const int64_t lanes = vector->type.lanes;
  for (int64_t step = lanes / 2; step > 0; step /= 2) {
    std::vector<int64_t> turned(lanes);
    for (int64_t lane = 0; lane < lanes; ++lane) turned[lane] = (lane + step) % lanes;
    vector = b.let(vector + shuffle(vector, vector, std::move(turned)));
  }
  return vector;
}

}  // namespace

Expr surplus_of_row(loop::Builder& b, Type type, const Runs& runs, const Expr& words) {
  const Expr total = b.declare(integer(0, type), "surplus");
  const Expr factors = integer(kFourTimes128, {DType::int32});
  if (words->range.max < kWordsForAVector) {
    runs([&](const Expr& start) {
      b.unrolled("word", words, kWordsForAVector, [&](const Expr& word, int64_t) {
        b.assign(total, dot(Word::unsigned_bytes, total, load({DType::int32}, words_on(start, word), false),
                            factors));
      });
    });
    return -total;
  }
  runs([&](const Expr& start) {
    for_each_vector(b, words, {type.lanes, 4}, [&](const std::vector<Lanes>& group) {
      for (const Lanes& lanes : group)
        b.assign(total, dot(Word::unsigned_bytes, total, factors,
                            load(type, words_on(start, lanes.first), false, lanes.mask())));
    });
  });
  return -sum_of_lanes(b, total);
}

void interleave_rows(loop::Builder& b, const Expr& upper, const Expr& lower, const Expr& to,
                     const Expr& words) {
  const auto copy = [&](const Expr& first, int count) {
    const auto read = [&](const Expr& row) {
      return b.let(load({DType::uint8, 8 * count}, offset(row, first, 8), true));
    };
    const Expr x = read(upper);
    const Expr y = read(lower);
    for (int64_t word = 0; word < count; ++word) {
      std::vector<int64_t> order(16);
      std::iota(order.begin(), order.begin() + 8, 8 * word);
      std::iota(order.begin() + 8, order.end(), 8 * (count + word));
      b.store(offset(to, first + word, 16), shuffle(x, y, std::move(order)));
    }
  };
  b.unrolled("words", words / 2, 4, [&](const Expr& pair, int64_t) { copy(2 * pair, 2); });
  b.when(words % 2 > 0, [&] { copy(words - 1, 1); });
}

}  // namespace hone
