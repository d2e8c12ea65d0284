// A transposed convolution as ordinary ones (sub-pixel decomposition). An output's phase is its position
// modulo the stride, and the outputs of one phase are a plain convolution with every stride-th tap.
// Convolutions compute the phases as extra channels, and a copy interleaves them. With a stride of 2 and taps
// a, b and c:
//
//   y[2u] = a x[u] + c x[u - 1]        y[2u + 1] = b x[u]
//
// Phases with the same number of taps share a convolution. Shorter phases are not padded with zero taps,
// which would waste multiplications and spread a NaN to outputs that never read it.
#include <numeric>

#include "compiler/graph/shapes.h"
#include "compiler/import/windows.h"
#include "support/error.h"

namespace hone {
namespace {

// The x for which value * x is 1 modulo `modulus`, by Euclid's algorithm. The two must be coprime.
int64_t inverse_modulo(int64_t value, int64_t modulus) {
  value %= modulus;
  if (value <= 1) return 1;
  return modulus - static_cast<int64_t>((__int128{modulus} * inverse_modulo(modulus, value) - 1) / value);
}

// One spatial axis. Tap t sends input u to output u * stride + t * dilation.
// Phase p has the taps p, p + period, p + 2 * period and so on.
struct Axis {
  int64_t taps;
  int64_t stride;
  int64_t dilation;

  int64_t gap() const { return std::gcd(stride, dilation); }  // The spacing of the outputs that taps reach.
  int64_t period() const { return stride / gap(); }

  // The phase of an output position, which must be a multiple of the gap.
  Expr phase_of(const Expr& output) const {
    return output / gap() * inverse_modulo(dilation / gap(), period()) % period();
  }
};

// Consecutive phases along one axis that have the same number of taps.
struct Phases {
  int64_t first;
  int64_t count;
  int64_t taps;
};

// The phases that one convolution computes: an entry for each spatial axis.
using Class = std::vector<Phases>;

std::vector<Class> classes_of(const std::vector<Axis>& axes) {
  std::vector<Class> classes(1);
  for (const Axis& axis : axes) {
    const int64_t taps = axis.taps / axis.period();
    const int64_t longer = axis.taps % axis.period();
    std::vector<Class> extended;
    for (const Phases& phases : {Phases{0, longer, taps + 1}, Phases{longer, axis.period() - longer, taps}}) {
      if (phases.count == 0 || phases.taps == 0) continue;
      for (const Class& before : classes) extended.emplace_back(before).push_back(phases);
    }
    classes = std::move(extended);
  }
  return classes;
}

// A class's output channels, as a shape: the group, the phase along each axis, and the channel within the
// group.
Shape channels_of(const Class& phases, int64_t groups, const Expr& outputs) {
  Shape channels{groups};
  for (const Phases& along : phases) channels.emplace_back(along.count);
  channels.push_back(outputs);
  check_size(channels);
  return channels;
}

Value convolve(const Value& data, const Value& kernels, int64_t groups, const std::vector<Axis>& axes,
               const Class& phases, const std::function<Value(const Value&)>& prepare) {
  const Expr inputs = kernels.extent(0) / groups;
  const Shape channels = channels_of(phases, groups, kernels.extent(1));
  op::Conv conv{plain_window(axes.size()), groups};
  Shape shape{element_count(channels), inputs};
  for (size_t k = 0; k < axes.size(); ++k) {
    if (phases[k].taps > 1) conv.window.dilations[k] = axes[k].dilation / axes[k].gap();
    conv.window.pads_before[k] = conv.window.pads_after[k] = (phases[k].taps - 1) * conv.window.dilations[k];
    shape.emplace_back(phases[k].taps);
  }
  const Value weights = compute("phases", data.writer(), {kernels}, [&](Definition& d) {
    d.add(map_stage(shape, [&](const Indices& i) {
      const Indices channel = unflatten(i[0], channels);
      Indices source{channel[0] * inputs + i[1], channel.back()};
      for (size_t k = 0; k < axes.size(); ++k)
        source.push_back((phases[k].taps - 1 - i[k + 2]) * axes[k].period() + phases[k].first +
                         channel[k + 1]);
      return d.at(0, source);
    }));
  });
  return add_node(conv, {data, prepare ? prepare(weights) : weights});
}

}  // namespace

Value transposed_conv(const Value& data, const Value& kernels, const op::Conv& of, const Shape& extents,
                      const Shape& starts, const std::function<Value(const Value&)>& prepare) {
  check_size(shape_of(of.window.strides));
  check_size(shape_of(of.window.dilations));
  std::vector<Axis> axes;
  for (size_t k = 0; k < extents.size(); ++k)
    axes.push_back({kernels.shape()[k + 2]->integer, of.window.strides[k], of.window.dilations[k]});
  const std::vector<Class> classes = classes_of(axes);
  if (classes.empty()) throw bad_input("its window is empty");
  std::vector<Value> sums;
  for (const Class& phases : classes)
    sums.push_back(convolve(data, kernels, of.groups, axes, phases, prepare));

  const Expr outputs = kernels.extent(1);
  Shape shape{data.extent(0), outputs * of.groups};
  shape.insert(shape.end(), extents.begin(), extents.end());
  return compute("interleave", data.writer(), sums, [&](Definition& d) {
    d.add(map_stage(shape, [&](const Indices& i) {
      Expr value = integer(0, {d.inputs[0].dtype});
      for (int64_t number = 0; number < std::ssize(classes); ++number) {
        Indices at = i;
        Indices channel{i[1] / outputs};
        Expr valid = boolean(true);
        for (size_t k = 0; k < axes.size(); ++k) {
          const Expr output = i[k + 2] + starts[k];
          const Expr phase = axes[k].phase_of(output);
          channel.push_back(phase - classes[number][k].first);
          at[k + 2] = axes[k].dilation == 1 ? output / axes[k].stride
                                            : (output - phase * axes[k].dilation) / axes[k].stride;
          valid = valid && output % axes[k].gap() < 1 &&
                  is_inside({channel.back(), at[k + 2]},
                            {classes[number][k].count, d.inputs[number].shape[k + 2]});
        }
        channel.push_back(i[1] % outputs);
        at[1] = flatten(channel, channels_of(classes[number], of.groups, outputs));
        value = element_if(valid, number, d.inputs[0].dtype, at, value);
      }
      return value;
    }));
  });
}

}  // namespace hone
