// The contraction kernel. The columns are cut into panels as wide as a register tile, and k into chunks:
//
//   for each batch, block of panels, block of rows, and panel in the block      (shared among the parts)
//     for each chunk
//       pack this chunk of the right operand's panel, unless that was done at build time
//       for each tile of rows in the block
//         for each k in the chunk: tile += left[rows, k] x right[k, panel]
//         keep the tile for the next chunk, or after the last one finish it with the epilogue
//
// So a chunk stays in the first-level cache and the block of rows in the second.
#include "compiler/schedules/gemm/contraction.h"

#include <algorithm>
#include <optional>

#include "compiler/expr/rewrite.h"
#include "compiler/schedules/gemm/left_copy.h"
#include "compiler/schedules/gemm/padding.h"
#include "compiler/schedules/vector/blocks.h"
#include "compiler/schedules/vector/long_sum.h"
#include "compiler/schedules/vector/stage_loops.h"
#include "compiler/schedules/vector/transpose.h"

namespace hone {
namespace {

// A longer epilogue loops over the tile's rows in memory: unrolled, it would spill the tile anyway.
constexpr int64_t kMaxUnrolledEpilogue = 8;

bool is_conv(const Task& task) { return std::holds_alternative<op::Conv>(task.anchor); }

int64_t epilogue_length(const Task& task) {
  int64_t length = 0;
  for (size_t stage = 1; stage < task.definition.stages.size(); ++stage) {
    visit(task.definition.stages[stage].body, [&](const Expr& node) {
      if (node->op >= Op::add && node->op <= Op::pow)
        length += node->op >= Op::exp ? kMaxUnrolledEpilogue : 1;
    });
  }
  return length + (task.output.layout.strides[is_conv(task) ? 1 : task.output.type.shape.size() - 1].is(1)
                       ? 0
                       : kMaxUnrolledEpilogue);
}

class ContractionKernel {
 public:
  ContractionKernel(const Task& task, const Target& target, const ContractionSchedule& schedule)
      : task_(task),
        target_(target),
        schedule_(schedule),
        product_(product_of(task, schedule.turned, schedule.fold_pad)),
        type_{task.inputs[0].type.dtype,
              static_cast<int>(target.vector_bytes / size_of(task.inputs[0].type.dtype))},
        width_(schedule.tile.columns),
        tiling_(product_.rows, schedule.tile.rows),
        panels_(ceil_div(product_.columns, width_)),
        row_blocks_(tiling_.tiles(), ceil_div(schedule.m_block, tiling_.height())->integer),
        panel_blocks_(panels_, ceil_div(schedule.n_block, width_)->integer),
        is_long_(type_.dtype == DType::float32 && product_.whole_depth()->range.max > kDeepestPlainProduct),
        pieces_(product_.depth, is_long_ && schedule.k_block == 0 ? kDepthOfABlock : schedule.k_block,
                type_.lanes),
        chunked_(is_long_ || (schedule.k_block > 0 && schedule.k_block < product_.whole_depth()->range.max &&
                              product_.depth->range.min > 0)),
        prepacked_(task.inputs[product_.right].constant &&
                   static_extents(task.inputs[product_.right].type.shape)),
        vectorizer_(b_, task, target) {
    // With no depth there is still one chunk, which writes the zeros.
    pieces_.count = max(pieces_.count, 1);
  }

  Kernel emit() {
    if (const std::optional<LeftCopy> copy =
            is_conv(task_) && !schedule_.fold_pad ? padded_copy(task_) : std::nullopt)
      copy_left(*copy);
    if (schedule_.pack_left) copy_left(packed_copy(task_, product_.left, target_));
    if (prepacked_) pack_at_build_time();
    if (!prepacked_ && schedule_.pack_right) packed_ = add_local(chunk_depth());
    partials_ = add_local(tiling_.height() * (chunked_ ? row_blocks_.size : 1));
    if (is_long_) wide_partials_ = add_local(2 * tiling_.height() * row_blocks_.size);

    if (schedule_.fold_pad) zeros_ = add_zeros(b_, kernel_.local_bytes, product_.depth, type_);

    const Shape items{product_.batches, panel_blocks_.count, row_blocks_.count, panel_blocks_.size};
    b_.share("item", element_count(items), [&](const Expr& item) {
      const Indices at = unflatten(item, items);
      const Expr number = b_.let(at[1] * panel_blocks_.size + at[3], "panel");
      const Expr whole = product_.columns / width_;
      const auto panel = [&](const Expr& columns) {
        emit_panel({b_.let(at[0], "batch"), b_.let(at[2], "block"), number, columns});
      };
      b_.when(
          number < whole, [&] { panel(width_); },
          [&] {
            if (whole != panels_)
              b_.when(number < panels_, [&] { panel(product_.columns - whole * width_); });
          });
    });
    kernel_.phases.push_back(b_.finish());
    return std::move(kernel_);
  }

 private:
  struct Panel {
    Expr batch;
    Expr row_block;
    Expr number;
    Expr columns;
  };

  struct Chunk {
    Expr number;
    Indices outer;  // If the chunk lies at one position of k's outer axes.
    Expr first;     // Its range of the innermost.
    Expr depth;
    Expr start;  // How many steps come before it.
  };

  Expr moved(const Expr& address, const Expr& elements) const {
    return offset(address, elements, size_of(type_.dtype));
  }
  Expr chunks() const { return chunked_ ? element_count(product_.outer_depth) * pieces_.count : 1; }
  Expr chunk_depth() const { return chunked_ ? pieces_.size : product_.whole_depth(); }
  int64_t vectors_of(const Panel& panel) const {
    return ceil_div(panel.columns->range.max, type_.lanes)->integer;
  }

  Lanes lanes_of(const Panel& panel, int64_t vector) const {
    return {type_.lanes, panel.number * width_ + vector * type_.lanes, panel.columns - vector * type_.lanes};
  }

  Expr add_local(const Expr& rows) {
    return offset(loop::local_parameter(), reserve(kernel_.local_bytes, rows * width_ * size_of(type_.dtype)),
                  1);
  }

  void copy_left(const LeftCopy& copy) {
    const Expr bytes = span_of(copy.layout, copy.stage.type.shape) * size_of(type_.dtype);
    const Memory memory{offset(loop::shared_parameter(), reserve(kernel_.shared_bytes, bytes), 1),
                        copy.layout};
    loop::Builder b;
    Vectorizer vectorizer(b, task_, target_);
    const int64_t fused = is_conv(task_) ? fusable_axes(task_, copy.stage, copy.layout, type_.lanes) : 1;
    emit_stage(b, vectorizer, copy.stage, memory, {fused, type_.lanes, 2});
    kernel_.phases.push_back(b.finish());
    vectorizer_.place(product_.left, memory);
  }

  // As [batch, panel, k, column in the panel], which is the order in which the kernel reads it.
  void pack_at_build_time() {
    const Operand& right = task_.inputs[product_.right];
    Shape shape{product_.batches, panels_};
    shape.insert(shape.end(), product_.outer_depth.begin(), product_.outer_depth.end());
    shape.insert(shape.end(), {product_.depth, width_});
    Definition& packing = kernel_.packings[product_.right];
    packing.inputs = {{type_.dtype, {span_of(right.layout, right.type.shape)}}};
    packing.add(map_stage(shape, [&](const Indices& i) {
      const Expr column = i[1] * width_ + i.back();
      const Indices at = product_.right_at(i[0], {i.begin() + 2, i.end() - 2}, i[i.size() - 2], column);
      return element_if(column < product_.columns, 0, type_.dtype, {position_of(right.layout, at)}, 0);
    }));
  }

  void emit_panel(const Panel& panel) {
    b_.loop("chunk", 0, chunks(), [&](const Expr& number) {
      Chunk chunk{number, {}, 0, product_.depth, 0};
      if (chunked_) {
        const Indices at = unflatten(number, {element_count(product_.outer_depth), pieces_.count});
        chunk.outer = unflatten(b_.let(at[0]), product_.outer_depth);
        chunk.first = b_.let(at[1]) * pieces_.size;
        chunk.depth = min(product_.depth - chunk.first, pieces_.size);
        chunk.start = at[0] * product_.depth + chunk.first;
      }
      Expr right = packed_;
      if (prepacked_) {
        const Expr steps = (panel.batch * panels_ + panel.number) * product_.whole_depth() + chunk.start;
        right = b_.let(moved(vectorizer_.memory_of(product_.right).address, steps * width_), "right");
      } else if (right.defined()) {
        pack_chunk(panel, chunk);
      }
      const Expr first = panel.row_block * row_blocks_.size;
      b_.loop("tile", 0, min(tiling_.tiles() - first, row_blocks_.size), [&](const Expr& place) {
        tiling_.dispatch(b_, first + place, [&](int64_t height, const RowTiling::RowAt& row_at) {
          emit_tile(panel, chunk, right, place, height, row_at);
        });
      });
    });
  }

  // `body` gets the position on k's outer axes, and how many of the chunk's steps come before it.
  void for_each_run(const Chunk& chunk, const std::function<void(const Indices&, const Expr&)>& body) {
    if (chunked_) return body(chunk.outer, 0);
    for_each_index(b_, product_.outer_depth, [&](const Indices& outer) {
      body(outer, flatten(outer, product_.outer_depth) * product_.depth);
    });
  }

  Expr read_right(const Panel& panel, const Indices& outer, const Expr& k, int64_t vector) {
    const Lanes lanes = lanes_of(panel, vector);
    // A scalar read has no mask, so an idle vector of a dynamic panel must not make one.
    const Expr inside = lanes.lane.is(0) ? lanes.active > 0 : boolean(true);
    return vectorizer_.value(element_if(inside, product_.right, type_.dtype,
                                        product_.right_at(panel.batch, outer, k, lanes.index()), 0),
                             lanes);
  }

  // Of the right operand where it lies: its first element's address, and the elements from one to the next.
  struct Strides {
    Expr corner;
    Expr k;
    Expr column;
  };

  std::optional<Strides> strides_of_right(const Panel& panel, const Indices& outer) const {
    const Memory& source = vectorizer_.memory_of(product_.right);
    const Expr k = variable("k", {}, {0, product_.depth->range.max});
    const Expr column = variable("column", {}, {0, product_.columns->range.max});
    const Expr position = position_of(source.layout, product_.right_at(panel.batch, outer, k, column));
    const std::optional<Expr> along_k = stride_along(position, k);
    const std::optional<Expr> along_columns = stride_along(position, column);
    if (!along_k || !along_columns) return {};
    return Strides{moved(source.address, substitute(position, {k, column}, {0, 0})), *along_k,
                   *along_columns};
  }

  void pack_chunk(const Panel& panel, const Chunk& chunk) {
    for_each_run(chunk, [&](const Indices& outer, const Expr& before) {
      const std::optional<Strides> strides = strides_of_right(panel, outer);
      if (strides && strides->k.is(1) && size_of(type_.dtype) == 4 && type_.lanes >= 4) {
        const Expr corner = moved(strides->corner, chunk.first + panel.number * width_ * strides->column);
        for_each_vector(b_, panel.columns, {type_.lanes}, [&](const std::vector<Lanes>& group) {
          transpose_rows(b_, {corner, strides->column}, {moved(packed_, before * width_), width_}, group[0],
                         chunk.depth);
        });
        return;
      }
      b_.loop("k", 0, chunk.depth, [&](const Expr& step) {
        for (int64_t vector = 0; vector < vectors_of(panel); ++vector) {
          b_.store(moved(packed_, (before + step) * width_ + vector * type_.lanes),
                   read_right(panel, outer, chunk.first + step, vector));
        }
      });
    });
  }

  // Fetches the right operand's next chunk, from its packed copy or from where it lies.
  Lookahead lookahead(const Panel& panel, const Chunk& chunk, const Expr& right, const Expr& before,
                      const Expr& place) {
    const int64_t bytes = size_of(type_.dtype);
    if (!schedule_.prefetch) return {};
    if (prepacked_) {
      const int64_t sharers =
          std::clamp<int64_t>(task_.typical(tiling_.tiles()), 1, std::max<int64_t>(row_blocks_.size, 1));
      const Lookahead ahead = share_of_next(right, chunk_depth(), width_ * bytes, sharers, place);
      return [=](const Expr& step, int64_t count) { return ahead(before + step, count); };
    }
    const std::optional<Strides> strides = is_conv(task_) ? std::nullopt : strides_of_right(panel, {});
    if (!strides || (!strides->k.is(1) && !strides->column.is(1))) return {};
    const Expr last = equal(chunk.number, chunks() - 1);
    const Expr k = select(last, 0, chunk.first + chunk.depth);
    const Expr column = (panel.number + select(last, 1, 0)) * width_;
    const Expr first = b_.let(moved(strides->corner, k * strides->k + column * strides->column), "next");
    const int64_t depth = chunk_depth()->range.max;
    return strides->column.is(1)
               ? share_of_rows(first, strides->k * bytes, depth, width_ * bytes, depth, place)
               : share_of_rows(first, strides->column * bytes, width_, depth * bytes, depth, place);
  }

  void emit_tile(const Panel& panel, const Chunk& chunk, const Expr& right, const Expr& place, int64_t height,
                 const RowTiling::RowAt& row_at) {
    RegisterTile tile(b_, height, vectors_of(panel), type_);
    const Expr partial = moved(partials_, chunked_ ? place * tiling_.height() * width_ : 0);
    const Expr last = equal(chunk.number, chunks() - 1);
    const int64_t chunks_in_block = std::max<int64_t>(kDepthOfABlock / pieces_.size, 1);
    const Expr in_block = is_long_ ? chunk.number % chunks_in_block : chunk.number;
    b_.when(in_block > 0, [&] { tile.load(partial, width_); });

    const Memory& left = vectorizer_.memory_of(product_.left);
    for_each_run(chunk, [&](const Indices& outer, const Expr& before) {
      const auto position = [&](int64_t row, const Expr& step) {
        return position_of(left.layout,
                           product_.left_at(panel.batch, row_at(row), outer, chunk.first + step));
      };
      // Rows that lie a fixed distance apart share one address register.
      const Expr stride = position(0, 1) - position(0, 0);
      std::vector<std::pair<Expr, Expr>> starts;
      for (int64_t row = 0; row < height; ++row) {
        const Expr apart = position(row, 0) - position(0, 0);
        if (schedule_.fold_pad) {
          const Indices at = product_.left_at(panel.batch, row_at(row), outer, chunk.first);
          starts.emplace_back(b_.let(pixel_or_zeros(task_, left, at, zeros_), "left"), 0);
        } else if (row > 0 && apart.as_integer()) {
          starts.emplace_back(starts[0].first, apart);
        } else {
          starts.emplace_back(b_.let(moved(left.address, position(row, 0)), "left"), 0);
        }
      }
      tile.add_products(
          chunk.depth, schedule_.unroll,
          [&](int64_t row, const Expr& step) {
            return load({type_.dtype}, moved(starts[row].first, starts[row].second + step * stride), true);
          },
          [&](int64_t vector, const Expr& step) {
            if (!right.defined()) return read_right(panel, outer, chunk.first + step, vector);
            return load(type_, moved(right, (before + step) * width_ + vector * type_.lanes), prepacked_);
          },
          lookahead(panel, chunk, right, before, place));
    });
    if (is_long_) {
      const Expr wide = offset(wide_partials_, place * tiling_.height() * width_, size_of(DType::float64));
      b_.when(last || equal(in_block, chunks_in_block - 1),
              [&] { tile.add_to_wide(wide, width_, chunk.number >= chunks_in_block); });
    }

    const auto finish_row = [&](const Expr& row, const RegisterTile::Line& total) {
      std::vector<Piece> pieces;
      for (int64_t vector = 0; vector < vectors_of(panel); ++vector) {
        const Lanes lanes = lanes_of(panel, vector);
        const Piece piece{product_.result_at(panel.batch, row_at(row), lanes.index()), lanes, total(vector)};
        if (lanes.active.as_integer()) {
          pieces.push_back(piece);
        } else {
          b_.when(lanes.active > 0, [&] { vectorizer_.finish({piece}); });
        }
      }
      vectorizer_.finish(pieces);
    };
    if (schedule_.turned || epilogue_length(task_) > kMaxUnrolledEpilogue) {
      tile.store(partial, width_);
      b_.when(last, [&] {
        b_.loop("row", 0, height, [&](const Expr& row) {
          finish_row(row, [&](int64_t vector) {
            return load(type_, moved(partial, row * width_ + vector * type_.lanes), false);
          });
        });
      });
      return;
    }
    const auto finish_tile = [&] {
      for (int64_t row = 0; row < height; ++row)
        finish_row(row, [&](int64_t vector) { return tile.at(row, vector); });
    };
    b_.when(last, finish_tile, [&] { tile.store(partial, width_); });
  }

  const Task& task_;
  const Target& target_;
  const ContractionSchedule& schedule_;
  Product product_;
  Type type_;      // Of a vector.
  int64_t width_;  // Of a panel.
  RowTiling tiling_;
  Expr panels_;
  Blocks row_blocks_;  // Of tiles.
  Blocks panel_blocks_;
  bool is_long_;   // Its chunks then make up the blocks of a long sum, as in long_sum.h.
  Blocks pieces_;  // Of k's innermost run.
  bool chunked_;
  bool prepacked_;
  loop::Builder b_;
  Vectorizer vectorizer_;
  Kernel kernel_;
  Expr packed_;  // The right operand's current chunk, if it is packed as the kernel runs.
  Expr zeros_;
  Expr partials_;       // The block's tiles, between chunks.
  Expr wide_partials_;  // The same in float64, for a long sum.
};

}  // namespace

bool can_fold_pad(const Task& task) {
  return is_conv(task) && task.inputs[0].layout.strides[1].is(1) &&
         task.inputs[1].type.shape[1]->range.min > 1 && padded_copy(task);
}

Product product_of(const Task& task, bool turned, bool fold_pad) {
  if (!is_conv(task)) return matmul_product(task, turned);
  if (fold_pad) {
    // As if the pixels had gaps between them, so that each tap is a run of its own.
    Shape apart = padded_shape(task);
    apart[1] = apart[1] + 1;
    return conv_product(task, dense_layout(apart, channels_last_order(apart.size())));
  }
  const std::optional<LeftCopy> copy = padded_copy(task);
  return conv_product(task, copy ? copy->layout : task.inputs[0].layout);
}

Kernel lower_contraction(const Task& task, const Target& target, const ContractionSchedule& schedule) {
  return ContractionKernel(task, target, schedule).emit();
}

}  // namespace hone
