// Conv, ConvTranspose and Col2Im.
#include <algorithm>

#include "compiler/graph/shapes.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/rows.h"
#include "compiler/import/onnx/windows.h"
#include "compiler/import/windows.h"

namespace hone::onnx_import {
namespace {

Value import_conv(const Call& c) {
  if (c[0].dtype() != c[1].dtype()) throw bad_input("its data and weights differ in type");
  return cast(with_bias(convolve(c, widened(c[0]), widened(c[1])), c), c[0].dtype());
}

// A ConvTranspose's spatial output extents, and the output's offsets within the full, uncropped result.
std::pair<Shape, Shape> crop_of(const Call& c, const Integers& kernel, const op::Window& window) {
  const size_t axes = kernel.size();
  const Integers extra = c.integers("output_padding", Integers(axes));
  const Integers wanted = c.integers("output_shape", {});
  if (extra.size() != axes || (!wanted.empty() && wanted.size() != axes && wanted.size() != axes + 2)) {
    throw bad_input("its output_padding or output_shape has the wrong length");
  }
  const std::string rule = c.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
  Shape extents;
  Shape starts;
  for (size_t k = 0; k < axes; ++k) {
    const Expr extent = c[0].shape()[k + 2];
    const Expr whole =
        (extent - 1) * window.strides[k] + extra[k] + (kernel[k] - 1) * window.dilations[k] + 1;
    if (wanted.empty() && !rule.starts_with("SAME")) {
      extents.push_back(whole - window.pads_before[k] - window.pads_after[k]);
      starts.emplace_back(window.pads_before[k]);
    } else {
      extents.push_back(wanted.empty() ? extent * window.strides[k] : wanted[wanted.size() - axes + k]);
      starts.push_back((max(whole - extents.back(), 0) + (rule == "SAME_UPPER" ? 0 : 1)) / 2);
    }
  }
  return {extents, starts};
}

Value import_conv_transpose(const Call& c) {
  const Integers kernel = kernel_of_weights(c);
  const size_t axes = kernel.size();
  check_rank(c[0], c[1].rank(), c[1].rank());
  const op::Window window = read_explicit_window(c, axes);
  const int64_t groups = c.integer("group", 1);
  if (groups < 1 || c[0].extent(1) != c[1].extent(0) || !(c[1].extent(0) % groups).is(0) ||
      c[0].dtype() != c[1].dtype()) {
    throw bad_input("the weights " + to_string(c[1].type()) + " do not suit the data " +
                    to_string(c[0].type()));
  }
  const auto [extents, starts] = crop_of(c, kernel, window);
  const Value result = transposed_conv(widened(c[0]), widened(c[1]), {window, groups}, extents, starts);
  return cast(with_bias(result, c), c[0].dtype());
}

Value import_col2im(const Call& c) {
  check_rank(c[0], 3, 3);
  const Shape image = c.extents(1);
  const Shape block = shape_of(c.integers(2));
  if (image.size() != block.size()) throw bad_input("its image and block shapes differ in length");
  check_size(block);
  const op::Window window = read_explicit_window(c, block.size());
  Shape places;
  for (size_t k = 0; k < block.size(); ++k) {
    places.push_back(
        (image[k] + window.pads_before[k] + window.pads_after[k] - (block[k] - 1) * window.dilations[k] - 1) /
            window.strides[k] +
        1);
  }
  check_size(places);
  Shape shape{c[0].extent(0), c[0].extent(1) / element_count(block)};
  if (!same_extent(element_count(places), c[0].extent(2)) ||
      shape[1] * element_count(block) != c[0].extent(1)) {
    throw bad_input("the blocks of " + to_string(c[0].type()) + " do not cover the image " +
                    to_string(image));
  }
  shape.insert(shape.end(), image.begin(), image.end());
  return compute("col2im", c.writer(), {c[0]}, [&](Definition& d) {
    d.add(reduce_stage(shape, Reduction::sum, block, [&](const Indices& i, const Indices& r) {
      Indices place;
      Expr lands = boolean(true);
      for (size_t k = 0; k < block.size(); ++k) {
        const Expr corner = i[k + 2] + window.pads_before[k] - r[k] * window.dilations[k];
        lands = lands && corner % window.strides[k] < 1;
        place.push_back(corner / window.strides[k]);
      }
      const Indices source{i[0], i[1] * element_count(block) + flatten(r, block), flatten(place, places)};
      return element_if(lands && is_inside(place, places), 0, c[0].dtype(), source, 0);
    }));
  });
}

}  // namespace

OperatorTable conv_operators() {
  return {{"Col2Im", import_col2im}, {"Conv", import_conv}, {"ConvTranspose", import_conv_transpose}};
}

}  // namespace hone::onnx_import
