// The GEMM family's knobs and their defaults. Operand `a` is the task's first and `b` its second, whichever
// of the two the nest takes as its A.
#include <algorithm>
#include <map>

#include "compiler/schedules/families.h"
#include "compiler/schedules/gemm/guesses.h"
#include "compiler/schedules/gemm/matrix_tiles.h"
#include "compiler/schedules/gemm/partial_sums.h"
#include "compiler/schedules/gemm/winograd/kernel.h"

namespace hone {
namespace {

// A tile whose estimated cycles exceed the default tile's by this factor is not worth a trial.
constexpr double kSlowestTile = 1.2;

// Splitting K costs a copy of the result for each thread.
constexpr int64_t kMostOutputsToSplit = 1 << 16;

GemmAlgorithm algorithm_with(int64_t side) {
  return side == 1 ? GemmAlgorithm::direct
                   : static_cast<GemmAlgorithm>(static_cast<int64_t>(GemmAlgorithm::winograd2) + side - 2);
}

bool takes(const Task& task) {
  if ((!std::holds_alternative<op::MatMul>(task.anchor) && task.kind != Kind::conv) ||
      !task.fused_stages.empty())
    return false;
  const Expr depth = element_count(task.definition.stages[0].reduce_shape);
  if (has_narrow_weights(arithmetic_of(task.anchor)) && !is_prepacked(task)) return false;
  // A convolution with no channels would have no chunk of K, and so never reach its epilogue.
  if (task.kind == Kind::conv && depth->range.min <= 0) return false;
  if (arithmetic_of(task.anchor) != op::Arithmetic::plain) return depth->range.min > 0;
  const DType dtype = task.inputs[0].type.dtype;
  return (dtype == DType::float32 || dtype == DType::float64) && !depth.is(0);
}

GemmSchedule typed(const Task& task, const Target& target, const Schedule& schedule) {
  const bool transposed = schedule[kVectorAxis] == VectorAxis::m;
  const GemmAlgorithm algorithm = schedule[kAlgorithm];
  const bool strassen = algorithm == GemmAlgorithm::strassen;
  const bool tiles = algorithm == GemmAlgorithm::tiles;
  const int64_t pairs = algorithm == GemmAlgorithm::paired        ? 2
                        : algorithm == GemmAlgorithm::half_paired ? 1
                                                                  : 0;
  return {.side = side_of(algorithm),
          .operands = {.transposed = transposed,
                       .pack_a = schedule[transposed ? kPackingOfB : kPackingOfA] == Packing::packed,
                       .fold_pad = pairs > 0 || strassen || tiles ? can_fold_pad(task, target)
                                                                  : schedule[kPadding] == Padding::folded,
                       .pairs = pairs,
                       .strassen = strassen,
                       .byte_pairs = schedule[kWeights] == Weights::bytes,
                       .tiles = tiles},
          .nest = {schedule[kTile], schedule[kMBlock], schedule[kNBlock], schedule[kKBlock],
                   schedule[kLoopOrder], schedule[kSplit], schedule[kUnroll], schedule[kPrefetch],
                   schedule[kPrefetchOfA], schedule[kPrefetchOfC]},
          .pack_b = schedule.find(transposed ? kPackingOfA : kPackingOfB) != Packing::in_place,
          .weights = schedule[kWeights]};
}

// Those of `sizes` that cut `extent` into distinct blocks, where a block is a whole number of `unit`s, and at
// least `least` of them.
Counts distinct_blocks(const std::vector<int64_t>& sizes, int64_t likeliest, const Expr& extent, int64_t unit,
                       int64_t least) {
  const auto size_of_block = [&](int64_t size) {
    return block_size((extent->range.max + unit - 1) / unit, extent.as_integer().has_value(),
                      (size + unit - 1) / unit);
  };
  Counts blocks{blocks_of(sizes, extent)};
  std::erase_if(blocks.values, [&](int64_t size) { return size_of_block(size) < least; });
  blocks.likeliest = block_within(blocks.values, likeliest, extent);
  return distinct(blocks, size_of_block);
}

// Builds the space. The knobs from `algorithm` to `b` choose the algorithm and the operands' formats, which
// together are a Form (guesses.h). The later knobs tile and order the loop nest of that Form.
class GemmSpace {
 public:
  GemmSpace(const Task& task, const Machine& machine)
      : task_(task), machine_(machine), target_(machine.target) {}

  Space build() {
    add_algorithm();
    add_operands();
    add_tile_and_order();
    add_blocks();
    add_inner_loop();
    return std::move(space_);
  }

 private:
  using Key = std::tuple<GemmAlgorithm, Weights, VectorAxis, Padding, Packing, Packing>;

  const Form& form_of(const Key& key) {
    if (const auto known = forms_.find(key); known != forms_.end()) return known->second;
    const auto [algorithm, weights, axis, pad, a, b] = key;
    const Schedule schedule{kAlgorithm.is(algorithm), kWeights.is(weights), kVectorAxis.is(axis),
                            kPadding.is(pad),         kPackingOfA.is(a),    kPackingOfB.is(b)};
    return forms_.try_emplace(key, task_, machine_, typed(task_, target_, schedule)).first->second;
  }

  // Adds a knob that depends on the Form and on the knobs in `more`. `choices` is called with their values.
  template <typename T, typename... More, typename Function>
  void add(const Knob<T>& knob, const std::tuple<Knob<More>...>& more, const Function& choices) {
    space_.add(
        knob,
        std::tuple_cat(given(kAlgorithm, kWeights, kVectorAxis, kPadding, kPackingOfA, kPackingOfB), more),
        [&](GemmAlgorithm algorithm, Weights weights, VectorAxis axis, Padding pad, Packing a, Packing b,
            More... values) -> Choices<T> {
          return choices(form_of({algorithm, weights, axis, pad, a, b}), values...);
        });
  }

  bool is_float_matmul() const {
    return task_.kind == Kind::matmul && arithmetic_of(task_.anchor) == op::Arithmetic::plain;
  }

  void add_algorithm() {
    Choices<GemmAlgorithm> algorithms{{GemmAlgorithm::direct},
                                      algorithm_with(likeliest_side(task_, target_))};
    if (are_pairs_worthwhile(task_, target_))
      algorithms.values.insert(algorithms.values.end(), {GemmAlgorithm::paired, GemmAlgorithm::half_paired});
    if (is_strassen_worthwhile(task_, target_)) algorithms.values.push_back(GemmAlgorithm::strassen);
    if (suits_tiles(task_, target_)) {
      algorithms.values.push_back(GemmAlgorithm::tiles);
      if (wants_tiles(task_, target_)) algorithms.likeliest = GemmAlgorithm::tiles;
    }
    for (const int64_t side : worthwhile_sides(task_, target_)) {
      // Winograd's transformed weights are large, so all the tuned sizes that share them use one tile side.
      if (!shares_packing(task_, 1) || algorithm_with(side) == algorithms.likeliest)
        algorithms.values.push_back(algorithm_with(side));
    }
    if (algorithms.values.size() > 1) space_.add(kAlgorithm, algorithms);
    space_.add(kWeights, given(kAlgorithm), [&](GemmAlgorithm algorithm) {
      Choices<Weights> formats = weight_formats(task_, target_, side_of(algorithm));
      if (!formats.values.empty() && shares_packing(task_, 1))
        formats.values = {formats.likeliest == Weights::narrow ? Weights::wide : formats.likeliest};
      return formats;
    });
  }

  void add_operands() {
    if (is_float_matmul() && !task_.inputs[1].constant && !shares_packing(task_, 0)) {
      space_.add(kVectorAxis, {{VectorAxis::n, VectorAxis::m},
                               wants_transposing(task_, target_) ? VectorAxis::m : VectorAxis::n});
    }
    space_.add(
        kPadding, given(kAlgorithm, kWeights),
        [&](GemmAlgorithm algorithm, Weights weights) -> Choices<Padding> {
          if (algorithm != GemmAlgorithm::direct || !can_fold_pad(task_, target_, weights == Weights::bytes))
            return {};
          return {{Padding::folded, Padding::apart},
                  wants_folded_pad(task_, target_) ? Padding::folded : Padding::apart};
        });
    for (const int64_t operand : {0, 1}) {
      space_.add(
          operand == 0 ? kPackingOfA : kPackingOfB, given(kAlgorithm, kWeights, kVectorAxis, kPadding),
          [&](GemmAlgorithm algorithm, Weights weights, VectorAxis axis, Padding pad) -> Choices<Packing> {
            if (algorithm != GemmAlgorithm::direct && algorithm != GemmAlgorithm::tiles) return {};
            const Form& form = form_of({algorithm, weights, axis, pad, {}, {}});
            const bool is_dot = form.instruction.word.has_value();
            const bool is_a = operand == form.operands.a_input;
            if (is_a ? (is_dot ? form.operands.packs_rows || form.operands.is_staged : !is_float_matmul())
                     : is_dot || is_prepacked(task_, operand))
              return {};
            const bool packs = is_a ? form.wants_packed_a() : form.wants_packed_b();
            return {{Packing::in_place, Packing::packed}, packs ? Packing::packed : Packing::in_place};
          });
    }
  }

  void add_tile_and_order() {
    add(kTile, given(), [&](const Form& form) {
      Choices<TileShape> tiles{form.tiles, form.likeliest_tile()};
      const double most = kSlowestTile * form.cycles_with(tiles.likeliest);
      std::erase_if(tiles.values, [&](const TileShape& tile) { return form.cycles_with(tile) > most; });
      return tiles;
    });
    add(kLoopOrder, given(kTile), [&](const Form& form, TileShape tile) {
      Choices<LoopOrder> orders{{LoopOrder::nkm}, LoopOrder::nkm};
      if (form.extents.planes() == 1 && form.extents.columns->range.max > tile.columns) {
        if (form.chunkings.size() > 1) orders.values.push_back(LoopOrder::knm);
        if (form.operands.rows->range.max > tile.rows && !form.packs_b_at_run_time())
          orders.values.push_back(LoopOrder::kmn);
      }
      return orders.values.size() > 1 ? orders : Choices<LoopOrder>();
    });
  }

  // Two loop orders give the same code unless the loops that they swap each have several iterations. So an
  // order other than nkm is only offered blocks that keep it distinct.
  void add_blocks() {
    add(kMBlock, given(kTile, kLoopOrder), [&](const Form& form, TileShape tile, LoopOrder order) {
      std::vector<int64_t> sizes{1, 16, 24, 32, 48, 64, 128, 256, 512, 1024};
      if (machine_.threads > 1)
        sizes.push_back((task_.typical(form.rows) + machine_.threads - 1) / machine_.threads);
      std::erase(sizes, 0);
      std::ranges::sort(sizes);
      return distinct_blocks(sizes, form.likeliest_rows(), form.rows, tile.rows,
                             order == LoopOrder::kmn ? 2 : 1);
    });
    add(kKBlock, given(kTile, kLoopOrder), [&](const Form& form, TileShape tile, LoopOrder order) {
      Counts chunks;
      for (const Form::Chunking& chunking : form.chunkings) {
        if (chunking.chunks > 1 || order != LoopOrder::knm) chunks.values.push_back(chunking.k_block);
      }
      chunks.likeliest = form.chunking_within(form.likeliest_depth(tile, order)).k_block;
      return chunks;
    });
    add(kNBlock, given(kTile, kLoopOrder), [&](const Form& form, TileShape tile, LoopOrder order) {
      return distinct_blocks({32, 64, 128, 256, 512, 1024}, INT64_MAX, form.extents.columns, tile.columns,
                             order == LoopOrder::nkm ? 1 : 2);
    });
    if (machine_.threads == 1) return;
    add(kSplit, given(kKBlock), [&](const Form& form, int64_t k_block) {
      Choices<Split> splits{{Split::blocks}, form.wants_shared_a() ? Split::panels : Split::blocks};
      if (form.prepares_a()) splits.values.push_back(Split::panels);
      const int64_t outputs = (form.extents.batches * form.rows * form.extents.columns)->range.max;
      if (form.chunking_of(k_block).can_split && outputs <= kMostOutputsToSplit)
        splits.values.push_back(Split::depth);
      return splits.values.size() > 1 ? splits : Choices<Split>();
    });
  }

  void add_inner_loop() {
    add(kUnroll, given(kKBlock), [&](const Form& form, int64_t k_block) {
      const Form::Chunking& chunking = form.chunking_of(k_block);
      if (form.instruction.in_tiles) return Counts();
      const int64_t block = steps_of_partial_sums(form.instruction);
      const int64_t steps = block > 0 ? std::min(block, chunking.run_steps) : chunking.run_steps;
      if (form.instruction.pairs > 0) return Counts{at_most({1, 2}, steps / 24), 1};
      const bool is_dot = form.instruction.word.has_value();
      const bool is_short = chunking.is_fixed && steps <= (is_dot ? 12 : 9);
      // On a DSP, fully unrolling a short run of a tall tile needs more scalar registers than there are.
      const int64_t for_dot = steps < 4 && !target_.has_float_vectors ? 1 : 2;
      const int64_t for_floats = is_short ? steps : 4;
      const Counts unrolls{at_most({1, 2, for_floats, is_short ? steps : 8}, steps),
                           std::min(is_dot ? for_dot : for_floats, steps)};
      return distinct(unrolls,
                      [&](int64_t unroll) { return chunking.is_fixed && steps < 2 * unroll ? 0 : unroll; });
    });
    add(kPrefetch, given(kTile, kKBlock), [&](const Form& form, TileShape tile, int64_t k_block) {
      const bool has_next =
          form.extents.columns->range.max > tile.columns || form.chunking_of(k_block).chunks > 1;
      if (!form.can_prefetch() || (target_.fetches_blocks && !has_next)) return Choices<bool>();
      return Choices<bool>{{false, true}, form.wants_prefetch(tile)};
    });
    if (target_.fetches_blocks) return;
    const auto offer = [](bool helps, bool wanted) {
      return helps ? Choices<bool>{{false, true}, wanted} : Choices<bool>();
    };
    add(kPrefetchOfA, given(), [&](const Form& form) {
      return offer(form.can_prefetch_a(), form.wants_prefetch_of(task_.inputs[0]));
    });
    add(kPrefetchOfC, given(),
        [&](const Form& form) { return offer(form.can_prefetch_c(), form.wants_prefetch_of(task_.output)); });
  }

  const Task& task_;
  const Machine& machine_;
  const Target& target_;
  Space space_;
  std::map<Key, Form> forms_;
};

Space space(const Task& task, const Machine& machine) { return GemmSpace(task, machine).build(); }

Kernel lower_gemm(const Task& task, const Machine& machine, const Schedule& schedule) {
  const GemmSchedule choices = typed(task, machine.target, schedule);
  return (choices.side > 1 ? lower_winograd : lower_direct)(task, machine, choices);
}

}  // namespace

Family gemm_family() { return {takes, space, lower_gemm}; }

}  // namespace hone
