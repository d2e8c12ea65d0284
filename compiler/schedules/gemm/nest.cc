#include "compiler/schedules/gemm/nest.h"

#include <algorithm>

#include "compiler/expr/rewrite.h"
#include "compiler/schedules/vector/long_sum.h"
#include "compiler/schedules/vector/stage_loops.h"

namespace hone {

Blocking::Blocking(const Instruction& instruction, const GemmExtents& extents, const NestSchedule& schedule)
    : tiling(extents.rows, schedule.tile.rows / instruction.rows_together()),
      width(schedule.tile.columns),
      panels(ceil_div(extents.columns, width)),
      row_blocks(tiling.tiles(),
                 ceil_div(schedule.m_block, instruction.rows_together() * tiling.height())->integer),
      panel_blocks(panels, ceil_div(schedule.n_block, width)->integer),
      is_long(instruction.accumulator.dtype == DType::float32 && instruction.pairs == 0 &&
              extents.all_steps()->range.max > kDeepestPlainProduct),
      pieces(extents.steps,
             is_long && schedule.k_block == 0 ? kDepthOfABlock : schedule.k_block / instruction.depth,
             instruction.steps_together() > 1 ? instruction.steps_together()
                                              : std::min<int64_t>(instruction.accumulator.lanes, 16)),
      is_chunked(is_long || (schedule.k_block > 0 && extents.steps->range.min > 0 &&
                             schedule.k_block / instruction.depth < extents.all_steps()->range.max)),
      chunk_steps(is_chunked ? pieces.size : extents.all_steps()) {
  // When K is 0 there is still one chunk, which writes the zeros.
  pieces.count = max(pieces.count, 1);
  chunks = is_chunked ? element_count(extents.runs) * pieces.count : 1;
}

std::unique_ptr<RegisterTile> Microkernel::make_tile(Nest& nest, const Site& site) {
  return std::make_unique<RegisterTile>(nest.b, nest.instruction, site.height,
                                        nest.vectors_in(site) * nest.instruction.rows_together());
}

Nest::Nest(const Task& of_task, const Machine& on_machine, const Instruction& by_instruction,
           GemmExtents of_extents, const NestSchedule& by_schedule)
    : task(of_task),
      target(on_machine.target),
      instruction(by_instruction),
      extents(std::move(of_extents)),
      schedule(by_schedule),
      cut(instruction, extents, schedule),
      slices_(schedule.split == Split::depth ? std::min<int64_t>(on_machine.threads, cut.chunks->range.min)
                                             : 1),
      keeps_tiles_(cut.is_chunked || extents.planes() > 1),
      keeps_panels_(cut.is_chunked && schedule.order != LoopOrder::nkm) {
  const DType dtype = instruction.accumulator.dtype;
  const int64_t row_sums = cut.width * instruction.rows_together();
  plane_sums_ =
      in_odd_lines((keeps_tiles_ ? cut.block_rows() : cut.tiling.height()) * row_sums, dtype, target);
  const int64_t sums = plane_sums_ * (keeps_panels_ ? cut.panel_blocks.size : extents.planes());
  sums_ = local(sums * size_of(dtype));
  if (cut.is_long) wide_sums_ = local(sums * size_of(DType::float64));
  if (slices_ > 1) {
    slice_sums_ = shared(slices_ * extents.batches * cut.panels * cut.tiling.tiles() * cut.tiling.height() *
                         row_sums * size_of(dtype));
  }
}

void Nest::add_phase(const Block& body) {
  b = {};
  vectorizer.emplace(b, task, target);
  body();
  kernel.phases.push_back(b.finish());
}

Expr Nest::local(const Expr& bytes) {
  return offset(loop::local_parameter(), reserve(kernel.local_bytes, bytes), 1);
}

Expr Nest::shared(const Expr& bytes) {
  return offset(loop::shared_parameter(), reserve(kernel.shared_bytes, bytes), 1);
}

Expr Nest::prepared_rows() const { return shares_a() ? extents.batches * extents.rows : cut.block_rows(); }

int64_t Nest::tiles_in_block() const {
  return std::clamp<int64_t>(task.typical(cut.tiling.tiles()), 1, cut.row_blocks.size);
}

Expr Nest::sums_at(const Site& site, const Expr& plane, const Expr& row) const {
  const Expr position = (keeps_panels_ ? site.panel - site.first_panel : plane) * plane_sums_ +
                        (keeps_tiles_ ? row - site.first_row : 0) * cut.width * instruction.rows_together();
  return offset(sums_, position, size_of(instruction.accumulator.dtype));
}

Expr Nest::slice_at(const Site& site, const Expr& slice) const {
  const Expr tile = flatten({slice, site.batch, site.panel, site.first_tile + site.place},
                            {slices_, extents.batches, cut.panels, cut.tiling.tiles()});
  return offset(slice_sums_, tile * cut.tiling.height() * cut.width * instruction.rows_together(),
                size_of(instruction.accumulator.dtype));
}

int64_t Nest::vectors_in(const Site& site) const {
  return ceil_div(site.columns->range.max, instruction.accumulator.lanes)->integer;
}

Lanes Nest::lanes_of(const Site& site, int64_t vector, int64_t count) const {
  const int64_t lanes = instruction.accumulator.lanes;
  return {static_cast<int>(count * lanes), site.panel * cut.width + vector * lanes,
          site.columns - vector * lanes};
}

std::pair<Expr, Expr> Nest::next_chunk(const Site& site) const {
  const Expr after = site.chunk.start + (cut.is_chunked ? site.chunk.steps : cut.chunk_steps);
  const Expr is_last = equal(site.chunk_number, cut.chunks - 1);
  const Expr start = select(is_last, 0, after);
  if (schedule.order == LoopOrder::nkm) return {site.panel + select(is_last, 1, 0), start};
  const Expr to_next_block = select(is_last, site.end_panel - site.first_panel, 0);
  if (schedule.order == LoopOrder::kmn) return {site.panel + to_next_block, start};
  const Expr wraps = equal(site.panel + 1, site.end_panel);
  return {select(wraps, site.first_panel + to_next_block, site.panel + 1),
          select(wraps, start, site.chunk.start)};
}

void Nest::for_each_run(const Stretch& chunk, const std::function<void(const Stretch&)>& body) {
  if (chunk.run.size() == extents.runs.size()) return body(chunk);
  for_each_index(b, extents.runs, [&](const Indices& run) {
    body({run, 0, extents.steps, flatten(run, extents.runs) * extents.steps});
  });
}

void Nest::enter_block(Site& site, const Expr& batch, const Expr& first_tile, int64_t most_tiles) {
  site.batch = b.let(batch, "batch");
  site.first_tile = b.let(first_tile, "first_tile");
  site.tiles = b.let(min(cut.tiling.tiles() - site.first_tile, most_tiles), "tiles");
  site.first_row = b.let(cut.tiling.first_row(site.first_tile), "first_row");
  site.end_row = b.let(cut.tiling.first_row(site.first_tile + site.tiles), "end_row");
  site.origin = shares_a() ? -site.batch * extents.rows : site.first_row;
}

void Nest::for_each_panel(Site& site, const Block& body) {
  const Expr whole = extents.columns / cut.width;
  b.loop("panel", site.first_panel, site.end_panel, [&](const Expr& panel) {
    const auto emit_columns = [&](const Expr& columns) {
      site.panel = panel;
      site.columns = columns;
      body();
    };
    b.when(
        whole == cut.panels ? boolean(true) : panel < whole, [&] { emit_columns(cut.width); },
        [&] { emit_columns(extents.columns - whole * cut.width); });
  });
}

void Nest::for_each_chunk(Site& site, const Block& body) {
  b.loop("chunk", first_chunk_, end_chunk_, [&](const Expr& number) {
    site.chunk_number = number;
    site.chunk = all_of_k();
    if (cut.is_chunked) {
      const Indices at = unflatten(number, {element_count(extents.runs), cut.pieces.count});
      const Expr run = b.let(at[0], "run");
      const Expr piece = b.let(at[1], "piece");
      const Expr first = piece * cut.pieces.size;
      // Written this way, the step count is provably a multiple of `unit`.
      const int64_t unit = instruction.steps_together();
      const Expr steps = min((extents.steps - first) / unit, cut.pieces.size / unit) * unit;
      site.chunk = {unflatten(run, extents.runs), first, steps, run * extents.steps + first};
    }
    body();
  });
}

void Nest::for_each_tile(Site& site, const Block& body) {
  b.loop("tile", 0, site.tiles, [&](const Expr& place) {
    cut.tiling.dispatch(b, site.first_tile + place, [&](int64_t height, const RowTiling::RowAt& row_at) {
      site.place = place;
      site.height = height;
      site.row_at = row_at;
      body();
    });
  });
}

void Nest::emit(SourceOfA& a, FormatOfB& format, Microkernel& microkernel, Epilogue& epilogue) {
  const Parts parts{a, format, microkernel, epilogue};
  Site site;
  const auto prepare = [&] {
    a.prepare(site);
    microkernel.prepare(site);
  };
  if (shares_a()) {
    add_phase([&] {
      a.start_phase();
      const Shape rows{extents.batches, extents.rows};
      b.share("row", element_count(rows), [&](const Expr& item) {
        const Indices at = unflatten(item, rows);
        site = {.batch = b.let(at[0], "batch"), .first_row = b.let(at[1], "row")};
        site.end_row = site.first_row + 1;
        site.origin = -site.batch * extents.rows;
        prepare();
      });
    });
  }
  add_phase([&] {
    a.start_phase();
    microkernel.start_phase();
    const Shape blocks{slices_, extents.batches, cut.panel_blocks.count, cut.row_blocks.count};
    const int64_t size = cut.panel_blocks.size;
    const auto [begin, end] = b.share_of(element_count(blocks) * size);
    const bool is_one = element_count(blocks).is(1);
    b.loop("block", is_one ? 0 : begin / size, is_one ? 1 : ceil_div(end, size), [&](const Expr& block) {
      const Indices at = unflatten(block, blocks);
      enter_block(site, at[1], at[3] * cut.row_blocks.size, cut.row_blocks.size);
      slice_ = b.let(at[0], "slice");
      first_chunk_ = slice_ * cut.chunks / slices_;
      end_chunk_ = (slice_ + 1) * cut.chunks / slices_;
      const Expr first = b.let(at[2] * size);
      site.first_panel = b.let(first + (size == 1 ? 0 : max(begin - block * size, 0)), "first_panel");
      site.end_panel = size == 1 && least_extent(cut.panels) > 0
                           ? site.first_panel + 1
                           : b.let(min(first + min(end - block * size, size), cut.panels), "end_panel");
      b.when(site.first_panel < site.end_panel, [&] {
        if (!shares_a()) prepare();
        if (schedule.prefetch_a) {
          const Expr rows = site.batch * extents.rows + site.end_row;
          fetched_ = b.declare(offset(vectorizer->memory_of(0).address, rows * data_bytes() / all_rows(), 1),
                               "fetched");
        }
        emit_block(site, parts);
      });
    });
    microkernel.end_phase();
  });
  if (slices_ > 1) add_phase([&] { add_slices(parts); });
}

void Nest::emit_block(Site& site, const Parts& parts) {
  const auto tile = [&] { emit_tile(site, parts); };
  const auto tiles = [&] {
    parts.b.prepare(site);
    b.loop("plane", 0, extents.planes_in_group, [&](const Expr& plane) {
      site.plane = plane;
      parts.b.dispatch(site, [&] { for_each_tile(site, tile); });
    });
  };
  switch (schedule.order) {
    case LoopOrder::nkm:
      return for_each_panel(site, [&] {
        b.loop("group", 0, extents.groups, [&](const Expr& group) {
          site.group = group;
          for_each_chunk(site, tiles);
        });
        parts.epilogue.finish_panel(site);
      });
    case LoopOrder::knm: return for_each_chunk(site, [&] { for_each_panel(site, tiles); });
    case LoopOrder::kmn:
      return for_each_chunk(site, [&] {
        for_each_tile(site, [&] {
          for_each_panel(site, [&] {
            parts.b.prepare(site);
            tile();
          });
        });
      });
  }
}

void Nest::emit_tile(Site& site, const Parts& parts) {
  const std::unique_ptr<RegisterTile> made = parts.microkernel.make_tile(*this, site);
  RegisterTile& tile = *made;
  const Expr sums = sums_at(site, site.group * extents.planes_in_group + site.plane, site.row_at(0));
  const Expr room = b.let(sums, "sums");
  const Expr is_last = equal(site.chunk_number, end_chunk_ - 1);
  const int64_t chunks_in_block = std::max<int64_t>(kDepthOfABlock / cut.pieces.size, 1);
  const Expr in_block = cut.is_long ? site.chunk_number % chunks_in_block : site.chunk_number - first_chunk_;
  b.when(
      in_block > 0, [&] { tile.reload(room, cut.width); },
      [&] { b.when(equal(slice_, 0), [&] { parts.microkernel.start(site, tile); }); });
  if (schedule.prefetch_c) b.when(is_last, [&] { parts.epilogue.prefetch(site); });
  for_each_run(site.chunk, [&](const Stretch& run) {
    site.run = run;
    multiply_run(site, parts, tile);
  });
  if (cut.is_long) {
    const Expr rows = (keeps_panels_ ? site.panel - site.first_panel : 0) * plane_sums_ +
                      (site.row_at(0) - site.first_row) * cut.width * instruction.rows_together();
    b.when(is_last || equal(in_block, chunks_in_block - 1), [&] {
      tile.add_to_wide(offset(wide_sums_, rows, size_of(DType::float64)), cut.width,
                       site.chunk_number >= chunks_in_block);
    });
  }
  const auto finish = [&] {
    if (slices_ > 1) return tile.store(slice_at(site, slice_), cut.width);
    parts.microkernel.finish(site, tile);
    parts.epilogue.finish_tile(site, tile, room);
  };
  b.when(is_last, finish, [&] { tile.store(room, cut.width); });
}

void Nest::multiply_run(const Site& site, const Parts& parts, RegisterTile& tile) {
  std::vector<SourceOfA::Row> rows;
  Expr are_zero = boolean(true);
  for (int64_t row = 0; row < site.height; ++row) {
    rows.push_back(parts.a.row(site, site.row_at(row)));
    are_zero = are_zero && rows.back().is_zero;
  }
  b.when(!are_zero, [&] {
    // Rows that lie a fixed distance apart share one address register.
    std::vector<std::pair<Expr, Expr>> starts;
    for (const SourceOfA::Row& row : rows) {
      const Expr apart = row.bytes - rows[0].bytes;
      const bool shares = !starts.empty() && row.base == rows[0].base && apart.as_integer();
      starts.push_back(shares ? std::pair(starts[0].first, apart)
                              : std::pair(b.let(offset(row.base, row.bytes, 1), "a"), Expr(0)));
    }
    const auto read_a = [&](int64_t row, const Expr& step) {
      const auto& [start, apart] = starts[row];
      return load(instruction.of_a(), offset(start, apart + step * rows[0].step_bytes, 1),
                  rows[0].is_invariant);
    };
    const Lookahead of_b = schedule.prefetch ? parts.b.lookahead(site) : Lookahead();
    const Lookahead of_a = schedule.prefetch_a ? next_block(site) : Lookahead();
    parts.microkernel.multiply(
        site, tile,
        {site.run.steps,
         schedule.unroll,
         read_a,
         [&](int64_t vector, const Expr& step) { return parts.b.read(site, vector, step); },
         {of_b, of_a},
         rows[0].stride});
  });
}

Expr Nest::data_bytes() const {
  const Operand& data = task.inputs[0];
  return span_of(data.layout, data.type.shape) * size_of(data.type.dtype);
}

// Prefetches this tile's share of the next block of A. The input is assumed to be stored in row order, as a
// matrix or a channels-last image is.
Lookahead Nest::next_block(const Site& site) {
  const int64_t steps = task.typical(extents.all_steps()) * extents.planes() * cut.panel_blocks.size;
  const int64_t share = 1 + task.typical(data_bytes()) * cut.tiling.height() /
                                std::max<int64_t>(task.typical(all_rows()) * steps, 1);
  const Expr first = b.let(fetched_, "next");
  b.assign(fetched_, offset(first, site.run.steps * share, 1));
  return bytes_from(first, share);
}

void Nest::add_slices(const Parts& parts) {
  const Shape items{extents.batches, cut.panels, cut.tiling.tiles()};
  b.share("item", element_count(items), [&](const Expr& item) {
    const Indices at = unflatten(item, items);
    Site site{.first_panel = b.let(at[1], "panel")};
    site.end_panel = site.first_panel + 1;
    enter_block(site, at[0], at[2], 1);
    for_each_panel(site, [&] {
      for_each_tile(site, [&] {
        RegisterTile tile(b, instruction, site.height, vectors_in(site) * instruction.rows_together());
        b.loop("slice", 0, slices_, [&](const Expr& slice) {
          const Expr sums = b.let(slice_at(site, slice), "sums");
          tile.update([&](int64_t row, int64_t vector) {
            return tile.at(row, vector) + tile.stored(sums, cut.width, row, vector);
          });
        });
        parts.epilogue.finish_tile(site, tile, sums_);
      });
    });
  });
}

}  // namespace hone
