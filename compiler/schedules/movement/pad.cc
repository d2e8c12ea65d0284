// The pad family: the movement family's schedules, and one that copies whole rows.
//
// A row is the innermost padded axis, with all that lies inside it. Each vector of it is an unmasked load,
// blended with the padding value. A row's last store may overrun into the next row, which is written later.
// Masks are used only for rows that would read outside the input, or write outside their thread's share of
// the result.
//
// On a Hexagon, each unaligned access takes a whole packet. So there, short rows share one store, and rows of
// whole vectors are loaded aligned, need no blend, and if they are long are stored aligned too.
#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/graph/operators.h"
#include "compiler/schedules/families.h"
#include "compiler/schedules/vector/vectorizer.h"
#include "runtime/kernel_abi.h"

namespace hone {
namespace {

// The code that pads a row's ends is fully unrolled, so the padding's size is limited.
constexpr int64_t kMostPaddingBytes = 4096;

struct Rows {
  AxisOrder planes;   // The axes outside `axis`.
  int64_t axis = -1;  // The axis that steps from row to row, or -1 if there is only one row.
  int64_t before = 0;
  int64_t length = 0;
  int64_t padded = 0;
};

std::optional<Rows> rows_of(const Task& task) {
  const auto* pad = std::get_if<op::Pad>(&task.anchor);
  if (pad == nullptr || pad->mode != op::PadMode::constant || task.inputs.size() != 1 ||
      task.definition.stages.size() != 1)
    return {};
  const Operand& data = task.inputs[0];
  const Shape& shape = task.output.type.shape;
  AxisOrder order = memory_order(task.output.layout);
  if (task.definition.stages[0] != define(task.anchor, {data.type}).result() || order.empty() ||
      task.output.layout != dense_layout(shape, order) ||
      data.layout != dense_layout(data.type.shape, order) ||
      std::min(std::ranges::min(pad->before), std::ranges::min(pad->after)) < 0 ||
      element_count(data.type.shape)->range.min < 1)
    return {};
  Expr inside = 1;
  for (; order.size() > 1 && shape[order.back()] == data.type.shape[order.back()]; order.pop_back())
    inside = inside * shape[order.back()];
  const int64_t last = order.back();
  const std::optional<int64_t> padded = (inside * shape[last]).as_integer();
  if (!padded) return {};
  order.pop_back();
  Rows rows{order, -1, pad->before[last] * inside->integer, (inside * data.type.shape[last])->integer,
            *padded};
  if ((rows.padded - rows.length) * size_of(data.type.dtype) > kMostPaddingBytes) return {};
  if (order.empty()) return rows;
  rows.axis = order.back();
  rows.planes.pop_back();
  return rows;
}

class PadKernel {
 public:
  PadKernel(const Task& task, const Machine& machine, const Schedule& schedule)
      : task_(task),
        pad_(std::get<op::Pad>(task.anchor)),
        rows_(rows_of(task).value()),
        type_{task.output.type.dtype, static_cast<int>(schedule[kVectorWidth])},
        unroll_(schedule[kUnroll]),
        value_(broadcast(pad_.value.defined() ? pad_.value : integer(0, {type_.dtype}), type_.lanes)),
        has_masks_(machine.target.has_mask_registers),
        is_hvx_(machine.target.is_hexagon() && type_.lanes * size_of(type_.dtype) == HONE_ALIGNMENT),
        threads_(machine.threads) {}

  Kernel emit() {
    Shape items;
    for (const int64_t axis : rows_.planes) items.push_back(task_.output.type.shape[axis]);
    const Expr height = extent_of(task_.output);
    const int64_t bands = task_.typical(element_count(items)) >= 4 * threads_ ? 1 : threads_;
    items.emplace_back(bands);
    const auto copy_item = [&](const Expr& item) {
      const Indices at = unflatten(item, items);
      Indices to(task_.output.type.shape.size(), 0);
      Indices from = to;
      Expr inside = boolean(true);
      for (size_t k = 0; k < rows_.planes.size(); ++k) {
        const int64_t axis = rows_.planes[k];
        to[axis] = b_.let(at[k]);
        from[axis] = to[axis] - pad_.before[axis];
        inside = inside && from[axis] >= 0 && from[axis] < task_.inputs[0].type.shape[axis];
      }
      const Band band{position_of(task_.inputs[0].layout, from), position_of(task_.output.layout, to),
                      b_.let(height * at.back() / bands), b_.let(height * (at.back() + 1) / bands)};
      b_.when(inside, [&] { copy_band(band); }, [&] { fill(band, band.first, band.end); });
    };
    if (bands == 1 && has_small_planes()) {
      share_small_planes(element_count(items), copy_item);
    } else {
      b_.share("band", element_count(items), copy_item);
    }
    return {{b_.finish()}};
  }

 private:
  struct Band {
    Expr source;  // The offsets of the band's plane in the input and the result.
    Expr result;
    Expr first;  // Rows of the result.
    Expr end;
  };

  struct Store {
    Expr address;
    Expr value;
    Lanes lanes;
  };

  Expr extent_of(const Operand& operand) const { return rows_.axis < 0 ? 1 : operand.type.shape[rows_.axis]; }
  Expr at(const Expr& address, const Expr& position) const {
    return offset(address, position, size_of(type_.dtype));
  }

  void store(const Expr& address, const Expr& value, const Lanes& lanes) {
    if (lanes.active.as_integer() && !has_masks_)
      return b_.store(address, slice_lanes(value, 0, lanes.active->integer));
    b_.store(address, value, lanes.mask());
  }

  void store_waiting() {
    for (const Store& next : std::exchange(waiting_, {})) store(next.address, next.value, next.lanes);
  }

  // Whether a Hexagon vector holds several padded rows, and a plane is small enough to unroll fully.
  bool has_small_planes() const {
    constexpr int64_t kMostRows = 128;
    const auto is_padded = [&](int64_t axis) { return pad_.before[axis] + pad_.after[axis] > 0; };
    return is_hvx_ && 2 * rows_.padded <= type_.lanes && !rows_.planes.empty() &&
           std::ranges::none_of(rows_.planes, is_padded) &&
           extent_of(task_.output).as_integer().value_or(INT64_MAX) <= kMostRows;
  }

  // copy_plane's loads and stores overrun into neighbouring planes. So the planes at the start of the input
  // and at the end of this thread's share use `copy_by_bands`, which stays in bounds.
  void share_small_planes(const Expr& planes, const loop::Builder::Body& copy_by_bands) {
    const int64_t margin = ceil_div(type_.lanes, extent_of(task_.inputs[0]) * rows_.length)->integer;
    const auto [begin, end] = b_.share_of(planes);
    const Expr first = b_.let(min(max(begin, margin), end));
    const Expr last = b_.let(max(end - margin, first));
    b_.loop("band", begin, first, copy_by_bands);
    // The min() never changes the value. It stops LLVM from giving each vector's address an induction
    // variable of its own, which would spill.
    b_.loop("plane", first, last, [&](const Expr& plane) { copy_plane(min(plane, last)); });
    b_.loop("band", last, end, copy_by_bands);
  }

  void copy_plane(const Expr& plane) {
    const int64_t height = extent_of(task_.inputs[0])->integer;
    const int64_t padded_height = extent_of(task_.output)->integer;
    const int64_t together = type_.lanes / rows_.padded;
    const Expr from = b_.let(at(source_, plane * height * rows_.length));
    const Expr to = b_.let(at(result_, plane * padded_height * rows_.padded));
    for (int64_t top = 0; top < padded_height; top += together) {
      Expr value = value_;
      for (int64_t k = 0; k < together; ++k) {
        const int64_t row = top + k - pad_.before[rows_.axis];
        if (row < 0 || row >= height) continue;
        const int64_t start = k * rows_.padded + rows_.before;
        value = select(is_data(-k * rows_.padded), load(type_, at(from, row * rows_.length - start), true),
                       value);
      }
      // Each store is emitted after the next rows' loads, which hide the latency of its value.
      const Store next{at(to, top * rows_.padded), b_.let(value), Lanes(type_.lanes, 0, type_.lanes)};
      store_waiting();
      waiting_.push_back(next);
    }
    store_waiting();
  }

  bool has_rows_of_vectors() const {
    return is_hvx_ && rows_.length % type_.lanes == 0 && rows_.padded > rows_.length &&
           rows_.padded - rows_.length + rows_.before <= type_.lanes;
  }

  // Copies a row whose data is whole vectors. One store of padding covers this row's end and the next row's
  // start. The data is stored afterwards, and overwrites any excess.
  void copy_vectors(const Expr& from, const Expr& to, int64_t shift) {
    const int64_t count = rows_.length / type_.lanes;
    const Expr in = b_.let(at(source_, from));
    const Expr out = b_.let(at(result_, to));
    const auto vector = [&](const Expr& number) {
      return b_.let(load(type_, at(in, number * type_.lanes), true));
    };
    const Expr held = b_.declare(vector(0), "held");
    b_.store(at(out, rows_.length - rows_.before), value_);
    b_.store(out, held);
    // The row's data starts `shift` elements past an aligned address of the result. If that is above zero,
    // neighbouring vectors are shuffled together so that the loop's stores are aligned.
    const Expr lines = shift > 0 ? b_.let(at(result_, to / type_.lanes * type_.lanes)) : out;
    std::vector<int64_t> order(type_.lanes);
    std::iota(order.begin(), order.end(), type_.lanes - shift);
    // An instruction's immediate offset reaches this many vectors. Further ones would each need a register.
    constexpr int64_t kReach = 7;
    b_.unrolled("vector", count - 1, kReach, [&](const Expr& before, int64_t) {
      const Expr next = vector(before + 1);
      b_.store(at(lines, (before + 1) * type_.lanes), shift > 0 ? shuffle(held, next, order) : next);
      b_.assign(held, next);
    });
    if (shift > 0) b_.store(at(out, rows_.length - type_.lanes), held);
  }

  // Long rows get specialised code for each misalignment at which they can start, if there are few.
  void copy_row_of_vectors(const Expr& from, const Expr& to) {
    constexpr int64_t kMostShifts = 4;
    constexpr int64_t kLeastVectors = 4;
    const int64_t step = std::gcd<int64_t>(rows_.padded, type_.lanes);
    if (type_.lanes > kMostShifts * step || rows_.length < kLeastVectors * type_.lanes)
      return copy_vectors(from, to, 0);
    for (int64_t shift = rows_.before % step; shift < type_.lanes; shift += step)
      b_.when(equal(to % type_.lanes, shift), [&] { copy_vectors(from, to, shift); });
  }

  // The mask of lanes that hold data, not padding, in a vector that begins `start` elements into a padded
  // row.
  Expr is_data(int64_t start) const {
    std::vector<int64_t> marks(type_.lanes);
    for (int64_t lane = 0; lane < type_.lanes; ++lane)
      marks[lane] = start + lane >= rows_.before && start + lane < rows_.before + rows_.length ? 1 : 0;
    return lane_list(DType::boolean, marks);
  }

  void fill(const Band& band, const Expr& first, const Expr& end) {
    b_.loop("filled", first, end, [&](const Expr& row) {
      for_each_vector(b_, rows_.padded, {type_.lanes, unroll_}, [&](const std::vector<Lanes>& group) {
        for (const Lanes& lanes : group)
          store(at(result_, band.result + row * rows_.padded + lanes.first), value_, lanes);
      });
    });
  }

  void copy_band(const Band& band) {
    const int64_t above = rows_.axis < 0 ? 0 : pad_.before[rows_.axis];
    const auto within = [&](const Expr& row, const Expr& least, const Expr& most) {
      return b_.let(min(max(row, least), most));
    };
    const Expr first = within(above, band.first, band.end);
    const Expr end = within(above + extent_of(task_.inputs[0]), first, band.end);
    const Expr source = band.source - above * rows_.length - rows_.before;
    const int64_t reach = ceil_div(rows_.padded, type_.lanes)->integer * type_.lanes;
    const Expr room = element_count(task_.inputs[0].type.shape) - reach - source;
    const Expr first_loose = within(ceil_div(max(-source, 0), rows_.length), first, end);
    const Expr end_loose =
        within(min(max(room + rows_.length, 0) / rows_.length, band.end + 1 - ceil_div(reach, rows_.padded)),
               first_loose, end);

    const auto copy = [&](const Expr& from, const Expr& to, bool is_loose) {
      const int64_t together = is_loose ? std::max<int64_t>(unroll_ * type_.lanes / reach, 1) : 1;
      const auto copy_rows = [&](const Expr& row, int64_t count) {
        const Expr in = b_.let(at(source_, source + row * rows_.length));
        const Expr out = b_.let(at(result_, band.result + row * rows_.padded));
        for (int64_t k = 0; k < count; ++k)
          copy_row(at(in, k * rows_.length), at(out, k * rows_.padded), is_loose);
        store_waiting();
      };
      const Expr groups = max(to - from, 0) / together;
      b_.loop("rows", 0, groups, [&](const Expr& group) { copy_rows(from + group * together, together); });
      if (together > 1)
        b_.loop("row", from + groups * together, to, [&](const Expr& row) { copy_rows(row, 1); });
    };
    fill(band, band.first, first);
    copy(first, first_loose, false);
    if (has_rows_of_vectors()) {
      b_.when(first_loose < end_loose,
              [&] { b_.store(at(result_, band.result + first_loose * rows_.padded), value_); });
      b_.unrolled("row", end_loose - first_loose, std::max<int64_t>(unroll_ * type_.lanes / reach, 1),
                  [&](const Expr& number, int64_t) {
                    const Expr row = first_loose + number;
                    copy_row_of_vectors(source + rows_.before + row * rows_.length,
                                        band.result + row * rows_.padded + rows_.before);
                  });
    } else {
      copy(first_loose, end_loose, true);
    }
    copy(end_loose, end, false);
    fill(band, end, band.end);
  }

  // `from` is where the row would start if the input were padded too. With `is_loose`, whole vectors may be
  // loaded and stored past the row's ends, so no access needs a mask.
  void copy_row(const Expr& from, const Expr& to, bool is_loose) {
    const auto edge = [&](int64_t start) {
      const bool is_padding = start + type_.lanes <= rows_.before || start >= rows_.before + rows_.length;
      const Expr value = is_padding ? value_
                         : is_loose ? select(is_data(start), load(type_, at(from, start), true), value_)
                                    : load(type_, at(from, start), true, is_data(start), value_);
      waiting_.push_back({at(to, start), b_.let(value),
                          Lanes(type_.lanes, start, is_loose ? type_.lanes : rows_.padded - start)});
    };
    int64_t done = 0;
    for (; done < rows_.before; done += type_.lanes) edge(done);
    const int64_t whole = std::max<int64_t>(rows_.before + rows_.length - done, 0) / type_.lanes;
    if (whole > 0) store_waiting();
    b_.unrolled("vector", whole, whole < 4 * unroll_ ? std::max<int64_t>(whole, 1) : unroll_,
                [&](const Expr& vector, int64_t) {
                  const Expr start = done + vector * type_.lanes;
                  b_.store(at(to, start), load(type_, at(from, start), true));
                });
    for (done += whole * type_.lanes; done < rows_.padded; done += type_.lanes) edge(done);
  }

  const Task& task_;
  const op::Pad& pad_;
  Rows rows_;
  Type type_;
  int64_t unroll_;
  Expr value_;
  bool has_masks_;
  bool is_hvx_;
  int64_t threads_;
  std::vector<Store> waiting_;  // Stores that are emitted after the next loads, to hide latency.
  loop::Builder b_;
  Expr source_ = b_.operand(0);
  Expr result_ = b_.operand(1);
};

Space space_of_rows(const Task& task, int64_t full) {
  const Rows rows = rows_of(task).value();
  const int64_t height = rows.axis < 0 ? 1 : task.inputs[0].type.shape[rows.axis]->range.max;
  Space space;
  // There is no width of 1, which would unroll a store for each element of the padding.
  space.add(kVectorWidth, {{std::max<int64_t>(full / 4, 2), std::max<int64_t>(full / 2, 2), full}, full});
  space.add(kUnroll, given(kVectorWidth), [&](int64_t lanes) {
    const int64_t vectors = vectors_in(rows.padded, lanes);
    const int64_t whole = (rows.before + rows.length) / lanes - vectors_in(rows.before, lanes);
    const int64_t loose =
        height - vectors_in(rows.before, rows.length) - vectors_in(vectors * lanes, rows.length);
    // `unroll` unrolls the loop along a long row, or else copies several short rows together.
    return distinct(Counts{{1, 2, 4, 8}, 8}, [&](int64_t unroll) {
      const int64_t together = unroll / vectors;
      return std::pair(whole < 4 * unroll ? 0 : unroll, together > 1 && together <= loose ? together : 1);
    });
  });
  return space;
}

Space space(const Task& task, const Machine& machine) {
  const int64_t full = full_lanes(task, machine.target);
  Space space;
  if (full > 1) space.add(kPadCopy, {{PadCopy::elements, PadCopy::rows}, PadCopy::rows});
  space.nest("", given(kPadCopy), [&](PadCopy copy) {
    return copy == PadCopy::rows ? space_of_rows(task, full) : movement_family().space(task, machine);
  });
  return space;
}

Kernel lower_pad(const Task& task, const Machine& machine, const Schedule& schedule) {
  if (schedule[kPadCopy] == PadCopy::elements) return movement_family().lower(task, machine, schedule);
  return PadKernel(task, machine, schedule).emit();
}

}  // namespace

Family pad_family() {
  return {[](const Task& task) { return rows_of(task).has_value(); }, space, lower_pad};
}

}  // namespace hone
