// The pad family: the movement family's schedules, and one that copies whole rows.
//
// A row is the innermost padded axis, with all that lies inside it. It is written a vector at a time, each a
// load with the padding selected in. Those reach into the next row, which is written later. Only rows that
// would reach out of the data, or out of their part's share of the result, use masks.
#include <algorithm>
#include <utility>

#include "compiler/graph/operators.h"
#include "compiler/schedules/families.h"
#include "compiler/schedules/vector/vectorizer.h"

namespace hone {
namespace {

// The padding at a row's ends is unrolled.
constexpr int64_t kMostPaddingBytes = 4096;

struct Rows {
  AxisOrder planes;   // The axes outside the one that the rows lie along.
  int64_t axis = -1;  // That one, if there is any.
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
        threads_(machine.threads) {}

  Kernel emit() {
    Shape items;
    for (const int64_t axis : rows_.planes) items.push_back(task_.output.type.shape[axis]);
    const Expr height = extent_of(task_.output);
    const int64_t bands = task_.typical(element_count(items)) >= 4 * threads_ ? 1 : threads_;
    items.emplace_back(bands);
    b_.share("band", element_count(items), [&](const Expr& item) {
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
    });
    return {{b_.finish()}};
  }

 private:
  struct Band {
    Expr source;  // The positions of its planes.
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
    copy(first_loose, end_loose, true);
    copy(end_loose, end, false);
    fill(band, end, band.end);
  }

  // `from` is where the row would start if the data had its padding.
  void copy_row(const Expr& from, const Expr& to, bool is_loose) {
    const auto edge = [&](int64_t start) {
      std::vector<int64_t> marks(type_.lanes);
      for (int64_t lane = 0; lane < type_.lanes; ++lane)
        marks[lane] = start + lane >= rows_.before && start + lane < rows_.before + rows_.length ? 1 : 0;
      const Expr is_data = lane_list(DType::boolean, marks);
      const Expr value = std::ranges::count(marks, 1) == 0 ? value_
                         : is_loose ? select(is_data, load(type_, at(from, start), true), value_)
                                    : load(type_, at(from, start), true, is_data, value_);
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
  int64_t threads_;
  std::vector<Store> waiting_;  // Until the loads after them are made, so that the two overlap in time.
  loop::Builder b_;
  Expr source_ = b_.operand(0);
  Expr result_ = b_.operand(1);
};

Space space_of_rows(const Task& task, int64_t full) {
  const Rows rows = rows_of(task).value();
  const int64_t height = rows.axis < 0 ? 1 : task.inputs[0].type.shape[rows.axis]->range.max;
  Space space;
  // Rows of single elements would unroll each of the padding's.
  space.add(kVectorWidth, {{std::max<int64_t>(full / 4, 2), std::max<int64_t>(full / 2, 2), full}, full});
  space.add(kUnroll, given(kVectorWidth), [&](int64_t lanes) {
    const int64_t vectors = vectors_in(rows.padded, lanes);
    return distinct(Counts{{1, 2, 4, 8}, 8}, [&](int64_t unroll) {
      return std::pair(std::min(unroll, vectors), std::clamp<int64_t>(unroll / vectors, 1, height + 1));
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
