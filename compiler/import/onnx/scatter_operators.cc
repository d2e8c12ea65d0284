// Operators that write at indices given by another tensor. All but TensorScatter become op::Scatter of rows.
#include <fmt/format.h>

#include <algorithm>

#include "compiler/graph/shapes.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/safeguards.h"
#include "compiler/import/onnx/windows.h"

namespace hone::onnx_import {
namespace {

// For each element of `shape`, the row-major position in `space` of the indices that `locate` returns.
// Out-of-range indices map to one past the end, so that the Scatter fails the run.
Value positions(const Value& indices, const Shape& shape, const Shape& space,
                const std::function<Indices(const Definition&, const Indices&)>& locate) {
  if (!is_signed_integer(indices.dtype()))
    throw bad_input("indices must be signed integers, not " + to_string(indices.type()));
  return compute("positions", indices.writer(), {cast(indices, DType::int64)}, [&](Definition& d) {
    d.add(map_stage(shape, [&](const Indices& i) {
      Indices at = locate(d, i);
      for (size_t axis = 0; axis < at.size(); ++axis)
        at[axis] = select(at[axis] < 0, at[axis] + space[axis], at[axis]);
      return select(is_inside(at, space), flatten(at, space), element_count(space));
    }));
  });
}

// Scatters whole rows, viewing the data as a matrix whose columns are the axes from `depth` on.
Value scatter(const Value& data, int64_t depth, const Value& rows, const Value& updates,
              Reduction reduction) {
  const Shape shape = data.shape();
  const Expr width = element_count({shape.begin() + depth, shape.end()});
  const Expr count = element_count(rows.shape());
  const Value flat = reshape(data, {element_count({shape.begin(), shape.begin() + depth}), width});
  return reshape(
      add_node(op::Scatter{reduction}, {flat, reshape(rows, {count}), reshape(updates, {count, width})}),
      shape);
}

// The type in which updates are accumulated. All of them may hit one element: float16 would then round or
// overflow at each step, and a long sum would drift in float32.
DType accumulator_for(DType dtype, const Expr& updates) {
  constexpr int64_t kMostFloat32Terms = 4096;
  if (!is_float(dtype)) return dtype;
  return dtype == DType::float64 || updates->range.max > kMostFloat32Terms ? DType::float64 : DType::float32;
}

// Scatters with the node's `reduction`. A mean includes the data's original element, and an integer mean
// rounds down.
Value scatter_as_asked(const Call& c, int64_t depth, const Value& rows) {
  // All but the last are in the order of Reduction.
  const std::vector<std::string> names{"none", "add", "mul", "max", "min", "mean"};
  const std::string name = c.choice("reduction", names);
  const DType dtype = c[0].dtype();
  if (c[2].dtype() != dtype) throw bad_input("its data and updates differ in type");
  if (name != "mean") {
    const DType total =
        name == "add" || name == "mul" ? accumulator_for(dtype, element_count(rows.shape())) : dtype;
    const auto reduction = static_cast<Reduction>(std::ranges::find(names, name) - names.begin());
    return cast(scatter(cast(c[0], total), depth, rows, cast(c[2], total), reduction), dtype);
  }
  const DType wide = is_float(dtype) ? DType::float64 : dtype == DType::uint64 ? dtype : DType::int64;
  const Value data = cast(c[0], wide);
  const auto ones = [&](const Value& like) {
    return add_node(op::Broadcast{like.shape()}, {data.scalar(1)});
  };
  const Value total = scatter(data, depth, rows, cast(c[2], wide), Reduction::sum);
  const Value count = scatter(ones(data), depth, rows, ones(c[2]), Reduction::sum);
  return cast(is_float(dtype) ? total / count : (total - call("mod", {total, count})) / count, dtype);
}

Error misfit(const Call& c) {
  return bad_input(fmt::format("the data {}, indices {} and updates {} do not suit each other",
                               to_string(c[0].type()), to_string(c[1].type()), to_string(c[2].type())));
}

Value import_scatter_elements(const Call& c) {
  const int64_t axis = normalize_axis(c.integer("axis", 0), c[0].rank());
  if (c[1].rank() != c[0].rank()) throw misfit(c);
  if (c[1].shape() != c[2].shape())
    throw Unsuited(misfit(c).what(), equal_shapes(c[1].shape(), c[2].shape()));
  const Value rows = positions(c[1], c[1].shape(), c[0].shape(), [&](const Definition& d, Indices i) {
    i[axis] = d.at(0, i);
    return i;
  });
  return scatter_as_asked(c, c[0].rank(), rows);
}

Value import_scatter_nd(const Call& c) {
  const Shape data = c[0].shape();
  const int64_t depth = c[1].extent(-1).as_integer().value_or(-1);
  if (depth < 0 || depth > c[0].rank()) throw misfit(c);
  Shape shape = c[1].shape();
  shape.pop_back();
  Shape updates = shape;
  updates.insert(updates.end(), data.begin() + depth, data.end());
  if (updates != c[2].shape()) throw Unsuited(misfit(c).what(), equal_shapes(updates, c[2].shape()));
  const Value rows =
      positions(c[1], shape, {data.begin(), data.begin() + depth}, [&](const Definition& d, Indices i) {
        Indices at;
        i.emplace_back();
        for (int64_t axis = 0; axis < depth; ++axis) {
          i.back() = axis;
          at.push_back(d.at(0, i));
        }
        return at;
      });
  return scatter_as_asked(c, depth, rows);
}

Value import_max_unpool(const Call& c) {
  const auto& kernel = c.get<Integers>("kernel_shape");
  const op::Window window = read_window(c, kernel);
  if (c[0].shape() != c[1].shape()) throw bad_input("its values and indices differ in shape");
  Shape shape = c[0].shape();
  for (size_t k = 0; k < kernel.size(); ++k) {
    shape[k + 2] =
        (shape[k + 2] - 1) * window.strides[k] + kernel[k] - window.pads_before[k] - window.pads_after[k];
  }
  if (c.has(2)) shape = c.extents(2);
  const Value zeros = add_node(op::Broadcast{shape}, {c[0].scalar(0)});
  const Value places = checked_up_to(c, c[1], element_count(shape) - 1, Requirement::index_in_range);
  return scatter(zeros, zeros.rank(), places, c[0], Reduction::none);
}

Value import_tensor_scatter(const Call& c) {
  const int64_t axis = normalize_axis(c.integer("axis", -2), c[0].rank());
  Shape shape = c[1].shape();
  if (c[1].rank() == c[0].rank()) shape[axis] = c[0].extent(axis);
  if (axis == 0 || shape != c[0].shape() || c[1].dtype() != c[0].dtype() ||
      (c.has(2) && c[2].shape() != Shape{shape[0]})) {
    throw bad_input("its cache, update and write indices do not suit each other");
  }
  const bool circular = c.choice("mode", {"linear", "circular"}) == "circular";
  // The update must be no longer than the cache. In linear mode it must also end within the cache.
  const Expr room = shape[axis] - c[1].extent(axis);
  const Value given = c.has(2) ? c[2] : add_node(op::Broadcast{{shape[0]}}, {c.add_extents({0}, {})});
  const Value starts = checked_up_to(c, given, circular ? select(room >= 0, INT64_MAX, -1) : room,
                                     Requirement::index_in_range);
  return compute("update_cache", c.writer(), {c[0], c[1], starts}, [&](Definition& d) {
    d.add(map_stage(shape, [&](const Indices& i) {
      Indices source = i;
      source[axis] = i[axis] - d.at(2, {i[0]});
      if (circular) source[axis] = source[axis] % shape[axis];
      return read_or(d, 1, source, d.at(0, i));
    }));
  });
}

}  // namespace

OperatorTable scatter_operators() {
  return {
      {"MaxUnpool", import_max_unpool},
      {"Scatter", import_scatter_elements},
      {"ScatterElements", import_scatter_elements},
      {"ScatterND", import_scatter_nd},
      {"TensorScatter", import_tensor_scatter},
  };
}

}  // namespace hone::onnx_import
