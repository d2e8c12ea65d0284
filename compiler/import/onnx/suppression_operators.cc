// NonMaxSuppression, as two nested loops. The outer one runs over the (image, class) pairs. The inner one
// keeps the best remaining candidate, and strikes out that box and all whose IoU with it exceeds the
// threshold. With boxes scored A > B > C, where only A and B overlap, the first iteration keeps A and strikes
// A and B, and the second keeps C. This costs O(candidates * boxes kept) in vector code, and needs no sort.
#include "compiler/import/control_flow.h"
#include "compiler/import/found_extents.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/sorting.h"

namespace hone::onnx_import {
namespace {

// A candidate's int64 key has its score in the upper 32 bits, mapped to an integer of the same order, and its
// complemented index in the lower 32. So the largest key is the best candidate, and ties go to the first.
constexpr int64_t kHalf = int64_t{1} << 32;
constexpr int64_t kStruck = INT64_MIN;

Expr key_of(const Expr& score, const Expr& number) {
  const Expr bits = bitcast(DType::int32, select(equal(score, 0), real(0), score));
  const Expr ordered = select(bits < 0, apply(Op::bit_xor, {bits, integer(INT32_MAX, {DType::int32})}), bits);
  return apply(Op::bit_or, {apply(Op::shift_left, {cast(DType::int64, ordered), 32}), kHalf - 1 - number});
}

Expr number_in(const Expr& key) { return kHalf - 1 - apply(Op::bit_and, {key, kHalf - 1}); }

// The candidates' boxes as [4, candidates]: the lower bound along each of the two axes, and then the upper
// ones.
Value corners_of(const Call& c, const Value& image, const Value& candidates) {
  return compute("corners", c.writer(), {c[0], image, candidates}, [&](Definition& d) {
    d.add(map_stage({4, candidates.extent(0)}, [&](const Indices& i) {
      const auto number = [&](int64_t first) {
        return read_or(d, 0, {d.at(1, {}), d.at(2, {i[1]}), first + i[0] % 2}, real(0));
      };
      if (c.flag("center_point_box"))
        return select(i[0] < 2, number(0) - number(2) / 2, number(0) + number(2) / 2);
      return select(i[0] < 2, min(number(0), number(2)), max(number(0), number(2)));
    }));
  });
}

Value strike_overlapping(const Value& keys, const Value& best, const Value& corners,
                         const Value& most_overlap) {
  const Value kept = compute("best_box", keys.writer(), {corners, best}, [&](Definition& d) {
    d.add(map_stage(
        {4}, [&](const Indices& i) { return read_or(d, 0, {i[0], number_in(d.at(1, {}))}, real(0)); }));
  });
  return compute("suppress", keys.writer(), {keys, best, corners, kept, most_overlap}, [&](Definition& d) {
    d.add(map_stage(keys.shape(), [&](const Indices& i) {
      const auto own = [&](int64_t k) { return d.at(2, {k, i[0]}); };
      const auto other = [&](int64_t k) { return d.at(3, {k}); };
      const auto shared = [&](int64_t k) {
        return max(min(own(k + 2), other(k + 2)) - max(own(k), other(k)), 0);
      };
      const Expr intersection = shared(0) * shared(1);
      const Expr areas =
          (own(2) - own(0)) * (own(3) - own(1)) + (other(2) - other(0)) * (other(3) - other(1));
      const Expr overlaps = intersection > 0 && intersection / (areas - intersection) > d.at(4, {});
      return select(overlaps || equal(d.at(0, i), d.at(1, {})), kStruck, d.at(0, i));
    }));
  });
}

// The indices of the boxes kept for one class of one image, best first.
Value suppress(const Call& c, const Value& image, const Value& scores, const Expr& most_kept) {
  GraphWriter& writer = c.writer();
  const Value candidates =
      c.has(4) ? indices_of_true(call("greater", {scores, reshape(c[4], {})})) : iota(scores, 0);
  const Value corners = corners_of(c, image, candidates);
  const Value most_overlap = c.has(3) ? reshape(c[3], {}) : scores.scalar(0);
  const Value keys = map("rank", {add_node(op::Gather{0}, {scores, candidates}), iota(candidates, 0)},
                         [](const std::vector<Expr>& x) { return key_of(x[0], x[1]); });
  const auto best_of = [](const Value& all) { return reshape(reduce(all, Reduction::max, {0}), {}); };
  const auto is_box = [](const Value& key) {
    return condition_in(map("is_box", {key}, [](const auto& x) { return !equal(x[0], kStruck); }));
  };
  const Value first = best_of(keys);
  const LoopHead head{.limit = most_kept, .carried = {keys, first}, .starts = is_box(first)};
  const Value kept = loop(writer, head, [&](const Expr&, const Values& now, const Values&) {
    const Value left = strike_overlapping(now[0], now[1], corners, most_overlap);
    const Value next = best_of(left);
    return Iteration{{left, next}, {now[1]}, is_box(next)};
  })[2];
  return compute("kept_boxes", writer, {kept, candidates}, [&](Definition& d) {
    d.add(
        map_stage(kept.shape(), [&](const Indices& i) { return read_or(d, 1, {number_in(d.at(0, i))}, 0); }));
  });
}

Value import_suppression(const Call& c) {
  check_rank(c[0], 3, 3);
  check_rank(c[1], 3, 3);
  for (const size_t input : {0, 1, 3, 4}) {
    if (c.has(input) && c[input].dtype() != DType::float32)
      throw bad_input("it takes float32, not " + to_string(c[input].type()));
  }
  const Expr classes = c[1].extent(1);
  const Expr boxes = c[1].extent(2);
  if (c[0].shape() != Shape{c[1].extent(0), boxes, 4}) {
    throw Unsuited(
        "the boxes " + to_string(c[0].type()) + " do not suit the scores " + to_string(c[1].type()),
        equal(c[0].extent(0), c[1].extent(0)) && equal(c[0].extent(1), boxes) && equal(c[0].extent(2), 4));
  }
  const int64_t most_boxes = range_over_sizes(boxes).max;
  if (most_boxes >= kHalf) throw bad_input("it takes fewer than 2^32 boxes");
  const Value wanted = c.has(2) ? cast(reshape(c[2], {}), DType::int64) : c.add_extents({0}, {});
  const Expr most_kept = extent_in(
      map("clip", {wanted}, [&](const auto& x) { return min(max(x[0], 0), most_boxes); }), 0, most_boxes);

  const Value groups = reshape(c[1], {c[1].extent(0) * classes, boxes});
  const auto triples = [&](const Value& places, const Value& all, const Expr& width) {
    return compute("selected", c.writer(), {places, all}, [&](Definition& d) {
      d.add(map_stage({places.extent(0), 3}, [&](const Indices& i) {
        const Expr place = d.at(0, {i[0]});
        const Expr group = place / width;
        return select(i[1] < 1, group / classes,
                      select(i[1] < 2, group % classes, read_or(d, 1, {place}, 0)));
      }));
    });
  };
  if (groups.extent(0).is(1)) {
    const Value kept = suppress(c, c.add_extents({0}, {}), squeeze(groups, {0}), most_kept);
    return triples(iota(kept, 0), kept, std::max<int64_t>(most_boxes, 1));
  }
  // Each (image, class) pair fills one row with its kept boxes, padded with -1.
  const Expr width = settle(min(most_kept, boxes));
  const Value rows = loop(
      c.writer(), {groups.extent(0), {}, {groups}},
      [&](const Expr& group, const Values&, const Values& scores) {
        const Value kept = suppress(c, c.add_extents({group / classes}, {}), scores[0], most_kept);
        return Iteration{{}, {compute("fill_row", c.writer(), {kept}, [&](Definition& d) {
                           d.add(map_stage({width}, [&](const Indices& i) { return read_or(d, 0, i, -1); }));
                         })}};
      })[0];
  const Value all = reshape(rows, {element_count(rows.shape())});
  return triples(indices_of_true(call("greater_equal", {all, all.scalar(0)})), all, width);
}

}  // namespace

OperatorTable suppression_operators() { return {{"NonMaxSuppression", import_suppression}}; }

}  // namespace hone::onnx_import
