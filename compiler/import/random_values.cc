#include "compiler/import/random_values.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "compiler/graph/shapes.h"

namespace hone {
namespace {

Expr word(uint64_t bits) { return integer(static_cast<int64_t>(bits), {DType::uint64}); }
Expr high_bits(const Expr& x, int count) { return apply(Op::shift_right, {x, word(64 - count)}); }

// Element `index` of the SplitMix64 sequence with the seed `key`.
Expr hash(const Expr& key, const Expr& index) {
  Expr x = key + (cast(DType::uint64, index) + word(1)) * word(0x9e3779b97f4a7c15U);
  x = apply(Op::bit_xor, {x, high_bits(x, 34)}) * word(0xbf58476d1ce4e5b9U);
  x = apply(Op::bit_xor, {x, high_bits(x, 37)}) * word(0x94d049bb133111ebU);
  return apply(Op::bit_xor, {x, high_bits(x, 33)});
}

// A float in [0, 1), made from as many of the top bits as `dtype` holds exactly.
Expr fraction(const Expr& bits, DType dtype) {
  const int count = dtype == DType::float64 ? 53 : 24;
  return cast(dtype, cast(count < 32 ? DType::int32 : DType::int64, high_bits(bits, count))) *
         real(std::ldexp(1, -count), {dtype});
}

// The generator's Input node, which is made on first use. It is an input of the whole model even if that use
// is inside a loop.
Value generator_of(GraphWriter& writer) {
  std::optional<NodeId>& generator = writer.facts().generator;
  std::vector<Node>& nodes = writer.graph().nodes;
  if (!generator) {
    generator = static_cast<NodeId>(nodes.size());
    nodes.push_back({op::Input{}, {}, {DType::uint64, {2}}, "generator"});
  }
  return {writer, *generator};
}

}  // namespace

Value random_values(GraphWriter& writer, Distribution distribution, const TensorType& type,
                    std::optional<double> seed) {
  check_size(type.shape);
  const uint64_t node = seed ? ~std::bit_cast<uint64_t>(*seed) : writer.facts().random_nodes++;
  const Value key = compute("random_key", writer, {generator_of(writer)}, [&](Definition& d) {
    d.add(map_stage({}, [&](const Indices&) {
      Expr mixed = hash(hash(hash(d.at(0, {0}), 0), d.at(0, {1})), word(node));
      for (const Expr& iteration : writer.facts().iterations) mixed = hash(mixed, iteration);
      return mixed;
    }));
  });
  const DType dtype = type.dtype == DType::float64 ? type.dtype : DType::float32;
  return compute("random", writer, {key}, [&](Definition& d) {
    d.add(map_stage(type.shape, [&](const Indices& i) {
      const auto draw = [&](int64_t number) {
        return fraction(hash(d.at(0, {}), flatten(i, type.shape) * 2 + number), dtype);
      };
      if (distribution == Distribution::uniform) return draw(0);
      // Box and Muller's transform. The logarithm's argument is never 0.
      const Expr radius = apply(Op::sqrt, {apply(Op::abs, {apply(Op::log, {1 - draw(0)}) * 2})});
      return radius * apply(Op::cos, {draw(1) * real(2 * std::numbers::pi, {dtype})});
    }));
  });
}

void connect_generator(GraphWriter& writer) {
  if (!writer.facts().generator) return;
  writer.set_name("generator");
  const Value now = generator_of(writer);
  const Value next = compute("count_runs", writer, {now}, [](Definition& d) {
    d.add(map_stage({2}, [&](const Indices& i) { return d.at(0, i) + cast(DType::uint64, i[0]); }));
  });
  writer.graph().inputs.push_back({.name = "generator", .node = now.id(), .role = Port::Role::generator});
  writer.graph().outputs.push_back({.name = "generator", .node = next.id(), .role = Port::Role::generator});
}

}  // namespace hone
