#include "compiler/schedules/gemm/epilogue.h"

#include <algorithm>
#include <bit>

#include "compiler/expr/rewrite.h"
#include "compiler/schedules/dsp_knobs.h"

namespace hone {
namespace {

// A longer epilogue loops over the tile's rows in memory: unrolled, it would spill the tile anyway.
constexpr int64_t kMostUnrolledOperations = 8;

bool is_short(const Task& task) {
  int64_t length = 0;
  for (const Stage& stage : std::span(task.definition.stages).subspan(1)) {
    visit(stage.body, [&](const Expr& node) {
      if (node->op >= Op::add && node->op <= Op::pow)
        length += node->op >= Op::exp ? kMostUnrolledOperations : 1;
    });
  }
  const size_t columns = task.kind == Kind::conv ? 1 : task.output.type.shape.size() - 1;
  return length <= (task.output.layout.strides[columns].is(1) ? kMostUnrolledOperations : 0);
}

// Transcendental functions keep their lookup tables in one register.
bool is_transcendental(const Task& task) {
  bool found = false;
  visit(task.definition.result().body,
        [&](const Expr& node) { found = found || (node->op >= Op::exp && node->op <= Op::pow); });
  return found;
}

// Runs the epilogue on a row's accumulators, which `sums` gives by first vector and count. Several vectors
// are finished as one where narrowing them fills a register.
void finish_vectors(Nest& nest, const Site& site, int64_t most,
                    const std::function<Expr(int64_t vector, const Lanes&)>& sums,
                    const std::function<Indices(const Expr&)>& result_at) {
  const int64_t full = site.columns->range.min / nest.instruction.accumulator.lanes;
  std::vector<Piece> pieces;
  for (int64_t vector = 0; vector < nest.vectors_in(site);) {
    const auto count = static_cast<int64_t>(
        std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(full - vector, 1, most))));
    const Lanes lanes = nest.lanes_of(site, vector, count);
    const Piece piece{result_at(lanes.index()), lanes, sums(vector, lanes)};
    if (lanes.active.as_integer()) {
      pieces.push_back(piece);
    } else {
      nest.b.when(lanes.active > 0, [&] { nest.vectorizer->finish({piece}); });
    }
    vector += count;
  }
  nest.vectorizer->finish(pieces);
}

}  // namespace

void finish_row(Nest& nest, const Site& site, const Expr& sums,
                const std::function<Indices(const Expr&)>& result_at) {
  const Type type = nest.instruction.accumulator;
  const int64_t bytes = size_of(type.dtype);
  if (nest.instruction.word && !nest.target.has_float_vectors && !fits_hvx(nest.task)) {
    return nest.b.loop("column", 0, site.columns, [&](const Expr& column) {
      nest.vectorizer->finish({{result_at(site.panel * nest.cut.width + column),
                                {},
                                load({type.dtype}, offset(sums, column, bytes), false)}});
    });
  }
  finish_vectors(
      nest, site,
      nest.instruction.word && !is_transcendental(nest.task)
          ? std::max<int64_t>(bytes / size_of(nest.task.output.type.dtype), 1)
          : 1,
      [&](int64_t vector, const Lanes& lanes) {
        return load({type.dtype, lanes.count}, offset(sums, vector * type.lanes, bytes), false);
      },
      result_at);
}

void prefetch_row(Nest& nest, const Site& site, const std::function<Indices(const Expr&)>& result_at) {
  const Task& task = nest.task;
  const auto fetch = [&](const Memory& memory, const Indices& at, DType dtype) {
    const Expr start = offset(memory.address, position_of(memory.layout, at), size_of(dtype));
    for (int64_t line = 0; line < site.columns->range.max * size_of(dtype); line += kFetchedBytes)
      nest.b.prefetch(offset(start, line, 1), 2);
  };
  const Indices at = result_at(site.panel * nest.cut.width);
  for (const Stage& stage : std::span(task.definition.stages).subspan(1)) {
    visit(stage.body, [&](const Expr& node) {
      // A residual is read at the result's own indices.
      if (node->op == Op::element && node->integer < std::ssize(task.inputs) &&
          task.inputs[node->integer].type.shape == task.output.type.shape)
        fetch(nest.vectorizer->memory_of(node->integer), at, node->type.dtype);
    });
  }
  fetch(nest.vectorizer->output(), at, task.output.type.dtype);
}

void FusedEpilogue::prefetch(const Site& site) {
  const int64_t together = nest_.instruction.rows_together();
  nest_.b.loop("row", 0, together * site.height, [&](const Expr& place) {
    const Expr row = site.row_at(place / together) * together + place % together;
    prefetch_row(nest_, site,
                 [&](const Expr& column) { return operands_.result_at(site.batch, row, column); });
  });
}

void FusedEpilogue::finish_tile(const Site& site, RegisterTile& tile, const Expr& room) {
  const auto result_in = [&](const Expr& row) {
    return [&, row](const Expr& column) { return operands_.result_at(site.batch, row, column); };
  };
  const int64_t together = nest_.instruction.rows_together();
  const bool in_tiles = nest_.instruction.in_tiles;
  if (is_float(nest_.instruction.accumulator.dtype) && together == 1 && !in_tiles && operands_.a_input == 0 &&
      is_short(nest_.task)) {
    for (int64_t row = 0; row < site.height; ++row) {
      finish_vectors(
          nest_, site, 1, [&](int64_t vector, const Lanes&) { return tile.at(row, vector); },
          result_in(site.row_at(row)));
    }
    return;
  }
  tile.store_rows(room, nest_.cut.width);
  // Past the last row, a register tile repeats it, but AMX's tiles hold rubbish.
  const bool overhangs = in_tiles && !operands_.rows.as_integer();
  nest_.b.loop(
      "row", 0, overhangs ? min(operands_.rows - site.row_at(0), site.height) : together * site.height,
      [&](const Expr& place) {
        const Expr row = site.row_at(place / together) * together + place % together;
        finish_row(nest_, site,
                   offset(room, place * nest_.cut.width, size_of(nest_.instruction.accumulator.dtype)),
                   result_in((operands_.rows % together).is(0) ? row : min(row, operands_.rows - 1)));
      });
}

}  // namespace hone
