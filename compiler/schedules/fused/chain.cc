// In bands, what passes from link to link stays in a part's own scratch, and so in its cache:
//
//   for each image or head, and each band of rows                         (shared among the parts)
//     keep the rows that the window also read for the last band
//     for each other row that it reads, and each link before the window: call its kernel on that row
//     for each other link: call its kernel on the band
#include "compiler/schedules/fused/chain.h"

#include <algorithm>

#include "compiler/schedules/vector/vectorizer.h"
#include "support/error.h"

namespace hone {
namespace {

Layout scratch_layout(const Operand& whole, const Shape& shape) {
  return dense_layout(shape, memory_order(whole.layout));
}

Expr moved(const Expr& address, const Expr& elements, const Operand& operand) {
  return offset(address, elements, size_of(operand.type.dtype));
}

// For each of the link's inputs, which of the chain's it is, or -1.
std::vector<int64_t> positions_of(const Task& chain, size_t link) {
  std::vector<int64_t> positions;
  int64_t next = 0;
  for (const Task& task : std::span(chain.links).first(link + 1)) {
    positions.clear();
    for (int64_t input = 0; input < std::ssize(task.inputs); ++input)
      positions.push_back(input == task.fed_input ? -1 : next++);
  }
  return positions;
}

class BandedKernel {
 public:
  BandedKernel(const Task& chain, Expr rows, const LinkLowering& lower_link)
      : chain_(chain),
        rows_(std::move(rows)),
        lower_link_(lower_link),
        height_(chain.output.type.shape[row_axis_of(chain)]),
        window_(window_link_of(chain.links)) {}

  Kernel emit() {
    for (size_t link = 1; link < chain_.links.size(); ++link)
      passed_.push_back(add_local(bytes_fed_to(chain_, link, rows_)));
    const Shape& shape = chain_.output.type.shape;
    Shape items(shape.begin(), shape.begin() + batch_axes_of(chain_.links));
    items.push_back(rows_ == height_ ? 1 : ceil_div(height_, rows_));
    const Expr last_item = b_.declare(-2, "last");
    b_.share("band", element_count(items), [&](const Expr& item) {
      at_ = unflatten(item, items);
      for (Expr& index : at_) index = b_.let(index);
      const Expr band = at_.back();
      // The last band overlaps the one before it, if they do not divide the rows.
      const Expr first = rows_ == height_ ? 0 : b_.let(min(band * rows_, height_ - rows_));
      if (window_ > 0) emit_rows(window_ - 1, first, band > 0 && equal(last_item + 1, item));
      for (size_t link = window_; link < chain_.links.size(); ++link) {
        if (slides(chain_.links[link])) {
          emit_window(link, band, rows_, 0);
        } else {
          call(link, band_in_chain(chain_, link, rows_), first, first);
        }
      }
      b_.assign(last_item, item);
    });
    kernel_.phases.push_back(b_.finish());
    return std::move(kernel_);
  }

 private:
  Expr add_local(const Expr& bytes) {
    return offset(loop::local_parameter(), reserve(kernel_.local_bytes, bytes), 1);
  }

  // Reads its data from `data_row` on, and writes from `row` on. In scratch it skips so many elements.
  void call(size_t link, const Band& band, const Expr& data_row, const Expr& row, const Expr& skip_in = 0,
            const Expr& skip_out = 0) {
    std::vector<int64_t> positions = positions_of(chain_, link);
    const Kernel own = lower_link_(link, band.task);
    for (const auto& [input, packing] : own.packings) {
      ensure(kernel_.packings.try_emplace(positions[input], packing).first->second.stages == packing.stages,
             "all bands pack their weights alike");
    }
    positions.push_back(link + 1 == chain_.links.size() ? std::ssize(chain_.inputs) : -1);
    std::vector<Expr> operands;
    for (size_t k = 0; k < positions.size(); ++k) {
      const bool is_input = k < band.task.inputs.size();
      const Operand& operand = is_input ? band.task.inputs[k] : band.task.output;
      if (positions[k] < 0) {
        operands.push_back(is_input ? moved(passed_[link - 1], skip_in, operand)
                                    : moved(passed_[link], skip_out, operand));
        continue;
      }
      Indices at = at_;
      at.back() = k == 0 ? data_row : row;
      const Expr position = position_of({band.steps[k]}, at);
      ensure(position.is(0) || !own.packings.contains(static_cast<int64_t>(k)),
             "all bands read the same packed weights");
      operands.push_back(moved(b_.operand(positions[k]), position, operand));
    }
    const Expr shared = add_local(own.shared_bytes);
    const Expr local = add_local(own.local_bytes);
    for (const loop::Function& phase : own.phases) b_.call(phase, operands, shared, local, true);
  }

  int64_t row_size(size_t link) const {
    const Shape& shape = chain_.links[link].output.type.shape;
    return (shape[1] * shape[3])->integer;
  }

  // Fills the scratch that `link` writes and the window reads.
  void emit_rows(size_t link, const Expr& first, const Expr& follows) {
    const Operand& image = chain_.links[link].output;
    const RowReach reach = reach_of(chain_.links[link + 1]);
    const Expr start = reach.start(first);
    const Expr kept = max(reach.count(rows_) - rows_ * reach.stride, 0);
    b_.when(follows, [&] {
      const Expr from = moved(passed_[link], rows_ * reach.stride * row_size(link), image);
      // Forward, and never by more than a row at a time, so the two ranges may overlap.
      const int lanes = row_size(link) < 16 ? 1 : 16;
      for_each_vector(b_, kept * row_size(link), {lanes}, [&](const std::vector<Lanes>& group) {
        const Lanes& run = group[0];
        b_.store(moved(passed_[link], run.first, image),
                 load({image.type.dtype, lanes}, moved(from, run.first, image), false, run.mask()),
                 run.mask());
      });
    });
    const Expr end = min(start + reach.count(rows_), image.type.shape[2]);
    b_.loop("row", max(start + select(follows, kept, 0), 0), end, [&](const Expr& row) {
      for (size_t own = 0; own <= link; ++own) {
        const Expr skip = own == link ? (row - start) * row_size(link) : 0;
        if (slides(chain_.links[own])) {
          emit_window(own, row, 1, skip);
        } else {
          call(own, band_in_chain(chain_, own, rows_), row, row, 0, skip);
        }
      }
    });
  }

  // The bands at the image's edges have kernels of their own, which know their padding.
  void emit_window(size_t link, const Expr& band, const Expr& rows, const Expr& skip_out) {
    const RowReach reach = reach_of(chain_.links[link]);
    const auto padding_of = [&](int64_t number) {
      const Expr start = reach.start(rows * number);
      return std::pair(
          max(-start, 0)->integer,
          max(start + reach.count(rows) - chain_.links[link].inputs[0].type.shape[2], 0)->integer);
    };
    const int64_t bands = (chain_.links[link].output.type.shape[2] / rows)->integer;
    for (int64_t begin = 0, end = 0; begin < bands; begin = end) {
      const std::pair<int64_t, int64_t> padding = padding_of(begin);
      while (end < bands && padding_of(end) == padding) ++end;
      b_.when(band >= begin && band < end, [&] {
        call(link, band_in_chain(chain_, link, rows, padding.first, padding.second),
             reach.start(band * rows) + padding.first, band * rows,
             link > 0 ? padding.first * row_size(link - 1) : 0, skip_out);
      });
    }
  }

  const Task& chain_;
  Expr rows_;
  const LinkLowering& lower_link_;
  Expr height_;
  size_t window_;
  loop::Builder b_;
  Kernel kernel_;
  std::vector<Expr> passed_;  // The scratch for each link's result but the last.
  Indices at_;                // Along the batch axes, and then the band.
};

}  // namespace

Band band_in_chain(const Task& chain, size_t link, const Expr& rows, int64_t top, int64_t bottom) {
  std::optional<Band> band = band_of(link_of(chain, link), batch_axes_of(chain.links),
                                     link < window_link_of(chain.links) ? 1 : rows, top, bottom);
  if (!band) throw failure("internal error: a chain's link cannot be cut into bands");
  Task& task = band->task;
  if (link > 0) {
    Operand& fed = task.inputs[task.fed_input];
    fed.layout = scratch_layout(chain.links[link - 1].output, fed.type.shape);
  }
  if (link + 1 < chain.links.size())
    task.output.layout = scratch_layout(chain.links[link].output, task.output.type.shape);
  return std::move(*band);
}

Expr bytes_fed_to(const Task& chain, size_t link, const Expr& rows) {
  const TensorType fed = band_in_chain(chain, link, rows).task.inputs[chain.links[link].fed_input].type;
  return element_count(fed.shape) * size_of(fed.dtype);
}

Kernel lower_in_bands(const Task& chain, const Expr& rows, const LinkLowering& lower_link) {
  return BandedKernel(chain, rows, lower_link).emit();
}

}  // namespace hone
