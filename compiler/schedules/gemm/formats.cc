#include "compiler/schedules/gemm/formats.h"

#include <algorithm>

#include "compiler/expr/rewrite.h"
#include "compiler/schedules/vector/transpose.h"

namespace hone {
namespace {

// The sign bits of a word's four int8s. Flipping them adds 128 to each.
constexpr auto kSignBits = static_cast<int32_t>(0x80808080);

}  // namespace

Definition packing_of_b(const Task& task, const Operands& operands, int64_t width, bool narrow) {
  const Operand& weights = task.inputs[operands.b_input];
  const Instruction& instruction = operands.instruction;
  const DType dtype = weights.type.dtype;
  Shape shape{operands.batches, ceil_div(operands.columns, width)};
  // Matrix tiles take all of K as one run, padded with zeros to whole passes.
  if (!instruction.in_tiles)
    shape.insert(shape.end(), operands.outer_depth.begin(), operands.outer_depth.end());
  const Expr steps = operands.run_steps();
  const Expr own_steps = instruction.in_tiles ? element_count(operands.outer_depth) * steps : steps;
  shape.insert(shape.end(),
               {instruction.in_tiles ? ceil_div(own_steps, loop::kMostTileRows) * loop::kMostTileRows : steps,
                width, instruction.depth});
  Definition packing{{{dtype, {span_of(weights.layout, weights.type.shape)}}}};
  packing.add(map_stage(shape, [&](const Indices& i) {
    const Expr column = i[1] * width + i.end()[-2];
    const Expr& step = i.end()[-3];
    const Expr k = step % steps * instruction.depth + i.back();
    const Indices run = instruction.in_tiles ? unflatten(step / steps, operands.outer_depth)
                                             : Indices(i.begin() + 2, i.end() - 3);
    const Indices at = operands.b_at(i[0], run, k, column);
    const Expr inside = column < operands.columns && k < operands.depth && step < own_steps &&
                        (task.kind == Kind::conv ? at[1] < weights.type.shape[1] : boolean(true));
    Expr value = element_if(inside, 0, dtype, {position_of(weights.layout, at)}, 0);
    if (instruction.word == Word::unsigned_bytes) return apply(Op::bit_xor, {value, INT8_MIN});
    if (dtype == DType::float32 && (narrow || instruction.element == DType::float16))
      return cast(DType::uint16, float16_bits(value));
    return narrow || size_of(instruction.element) == 1 ? value : cast(instruction.element, value);
  }));
  return packing;
}

Expr PackedWeights::address_of(const Expr& batch, const Expr& panel, const Expr& group,
                               const Expr& step) const {
  const Expr steps =
      ((batch * nest_.cut.panels + panel) * nest_.extents.groups + group) * nest_.extents.all_steps() + step;
  const Expr first = offset(nest_.vectorizer->memory_of(format_.operand).address, format_.header_bytes, 1);
  return offset(first, steps * (step_bytes() / column_bytes()), column_bytes());
}

void PackedWeights::prepare(const Site& chunk) {
  loop::Builder& b = nest_.b;
  chunk_ = b.let(address_of(chunk.batch, chunk.panel, chunk.group, chunk.chunk.start), "b");
  if (!nest_.schedule.prefetch) return;
  const auto [panel, start] = nest_.next_chunk(chunk);
  next_ = nest_.schedule.order == LoopOrder::nkm
              ? offset(chunk_,
                       (nest_.cut.is_chunked ? chunk.chunk.steps : nest_.cut.chunk_steps) * step_bytes(), 1)
              : address_of(chunk.batch, panel, 0, start);
  if (!nest_.target.fetches_blocks) return;
  b.when(panel < nest_.cut.panels && start + nest_.cut.chunk_steps <= nest_.extents.all_steps(),
         [&] { b.prefetch(next_, 2, nest_.cut.chunk_steps->range.max * step_bytes()); });
}

Expr PackedWeights::read_row(const Site& site, int64_t vector, const Expr& step,
                             const Expr& row_in_step) const {
  const Type type = nest_.instruction.of_b();
  const Expr row = (site.run.start - site.chunk.start + step) * format_.rows_in_step + row_in_step;
  const Expr address =
      offset(chunk_, row * nest_.cut.width + vector * type.lanes / nest_.instruction.rows_together(),
             column_bytes());
  if (!format_.narrow) return load(type, address, true);
  const bool is_bfloat = nest_.task.inputs[format_.operand].type.dtype == DType::bfloat16;
  if (is_float(type.dtype))
    return cast(type.dtype, load({is_bfloat ? DType::bfloat16 : DType::float16, type.lanes}, address, true));
  return reinterpret(DType::int32, cast(DType::int16, load({DType::int8, 2 * type.lanes}, address, true)));
}

// The tiles that read this chunk of B each prefetch an equal share of the next chunk.
Lookahead PackedWeights::lookahead(const Site& site) {
  if (nest_.target.fetches_blocks) return {};
  const int64_t tiles = nest_.tiles_in_block();
  const int64_t share = ceil_div(step_bytes(), tiles * nest_.extents.planes_in_group)->integer;
  const Expr before =
      (site.plane * tiles + site.place) * nest_.cut.chunk_steps + site.run.start - site.chunk.start;
  return bytes_from(nest_.b.let(offset(next_, before * share, 1), "next"), share);
}

ComputedB::ComputedB(Nest& nest, const Operands& operands, bool packs) : nest_(nest), operands_(operands) {
  if (packs) packed_ = nest.local(nest.cut.chunk_steps * nest.cut.width * nest.instruction.step_bytes());
}

Expr ComputedB::packed_at(const Expr& step, int64_t vector) const {
  return offset(packed_, step * nest_.cut.width + vector * nest_.instruction.accumulator.lanes,
                nest_.instruction.step_bytes());
}

std::optional<ComputedB::Strides> ComputedB::strides_at(const Expr& batch, const Indices& run) const {
  const Memory& source = nest_.vectorizer->memory_of(operands_.b_input);
  const Expr k = variable("k", {}, {0, operands_.depth->range.max});
  const Expr column = variable("column", {}, {0, operands_.columns->range.max});
  const Expr position = position_of(source.layout, operands_.b_at(batch, run, k, column));
  const std::optional<Expr> along_k = stride_along(position, k);
  const std::optional<Expr> along_columns = stride_along(position, column);
  if (!along_k || !along_columns) return {};
  return Strides{
      offset(source.address, substitute(position, {k, column}, {0, 0}), size_of(nest_.instruction.element)),
      *along_k, *along_columns};
}

Expr ComputedB::read_element(const Site& site, const Indices& run, const Expr& k, int64_t vector) {
  const Lanes lanes = nest_.lanes_of(site, vector);
  // A scalar load has no mask, so it must be skipped for a vector past the end of a dynamic panel.
  const Expr inside = lanes.lane.is(0) ? lanes.active > 0 : boolean(true);
  return nest_.vectorizer->value(
      element_if(inside, operands_.b_input, nest_.task.inputs[operands_.b_input].type.dtype,
                 operands_.b_at(site.batch, run, k, lanes.index()), 0),
      lanes);
}

Expr ComputedB::read_step(const Site& site, const Stretch& run, const Expr& step, int64_t vector) {
  const Instruction& instruction = nest_.instruction;
  if (!instruction.word) return read_element(site, run.run, run.first + step, vector);
  Indices outer = run.run;
  Expr word = run.first + step;
  if (outer.size() != operands_.outer_depth.size()) {  // The rows of A are packed, so the nest sees one run.
    const Expr is_inside = word < element_count(operands_.outer_depth) * operands_.run_steps();
    outer = unflatten(select(is_inside, word / operands_.run_steps(), 0), operands_.outer_depth);
    word = select(is_inside, word % operands_.run_steps(), operands_.run_steps());
  }
  const int64_t bits = 8 * size_of(instruction.element);
  Expr packed = integer(0, instruction.of_b());
  for (int64_t place = 0; place < instruction.depth; ++place) {
    const Expr k = word * instruction.depth + place;
    Expr value = read_element(site, outer, min(k, operands_.depth - 1), vector);
    if (is_float(instruction.element)) value = bitcast(DType::uint16, cast(instruction.element, value));
    value = cast(DType::int32, value);
    packed = packed + apply(Op::shift_left,
                            {apply(Op::bit_and, {select(k < operands_.depth, value, 0), (1 << bits) - 1}),
                             place * bits});
  }
  return instruction.word == Word::unsigned_bytes ? apply(Op::bit_xor, {packed, kSignBits}) : packed;
}

// Whether each step of the run is four bytes of B that need no conversion, provided that K is contiguous.
bool ComputedB::lies_in_words(const Stretch& run) const {
  const Instruction& instruction = nest_.instruction;
  if (!instruction.word) return instruction.step_bytes() == 4;
  return nest_.task.inputs[operands_.b_input].type.dtype == instruction.element &&
         !nest_.target.needs_aligned_words && run.run.size() == operands_.outer_depth.size() &&
         nest_.extents.steps * instruction.depth == operands_.depth;
}

void ComputedB::prepare(const Site& chunk) {
  if (!packed_.defined()) return;
  loop::Builder& b = nest_.b;
  const int lanes = nest_.instruction.accumulator.lanes;
  const int64_t width = nest_.cut.width;
  nest_.for_each_run(chunk.chunk, [&](const Stretch& run) {
    const Expr before = run.start - chunk.chunk.start;
    const std::optional<Strides> strides =
        lies_in_words(run) ? strides_at(chunk.batch, run.run) : std::nullopt;
    if (strides && strides->k.is(1) && (strides->column % nest_.instruction.depth).is(0) && lanes >= 4) {
      const Expr words = strides->column / nest_.instruction.depth;
      const Expr corner = offset(strides->corner, run.first + chunk.panel * width * words, 4);
      return for_each_vector(b, chunk.columns, {lanes}, [&](const std::vector<Lanes>& group) {
        transpose_rows(b, {corner, words}, {packed_at(before, 0), width}, group[0], run.steps);
      });
    }
    b.loop("k", 0, run.steps, [&](const Expr& step) {
      for (int64_t vector = 0; vector < nest_.vectors_in(chunk); ++vector)
        b.store(packed_at(before + step, vector), read_step(chunk, run, step, vector));
    });
  });
}

Expr ComputedB::read(const Site& site, int64_t vector, const Expr& step) {
  if (!packed_.defined()) return read_step(site, site.run, step, vector);
  return load(nest_.instruction.of_b(), packed_at(site.run.start - site.chunk.start + step, vector), false);
}

// B is not packed yet, so its next chunk is scattered cache lines. A tile prefetches one line for each of its
// groups of steps.
Lookahead ComputedB::lookahead(const Site& site) {
  const std::optional<Strides> strides = strides_at(site.batch, site.run.run);
  if (!strides || (!strides->k.is(1) && !strides->column.is(1))) return {};
  const int64_t bytes = nest_.instruction.step_bytes();
  const int64_t width = nest_.cut.width;
  const int64_t steps = nest_.cut.chunk_steps->range.max;
  const auto [panel, k] = nest_.next_chunk(site);
  const Expr first =
      nest_.b.let(offset(strides->corner, k * strides->k + panel * width * strides->column, bytes), "next");
  const bool by_steps = strides->column.is(1);
  const Expr stride = (by_steps ? strides->k : strides->column) * bytes;
  const Expr in_row = ceil_div((by_steps ? width : steps) * bytes, kFetchedBytes);
  return [=, place = site.place](const Expr& step, int64_t count) {
    const Expr line =
        min(place * ceil_div(steps, count) + step / count, (by_steps ? steps : width) * in_row - 1);
    return std::vector{offset(first, line / in_row * stride + line % in_row * kFetchedBytes, 1)};
  };
}

}  // namespace hone
