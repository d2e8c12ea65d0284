#include "compiler/passes/passes.h"
#include "tests/compiler/schedules/cases.h"
#include "tests/kit/lowered.h"

namespace hone::test {
namespace {

Graph lowered(Dice& dice, const std::vector<Graph (*)(Dice&)>& makers, Scheme scheme) {
  Graph graph = dice.one_of(makers)(dice);
  remove_dead_nodes(graph);
  return lowered_to(graph, scheme);
}

// Two matmuls of one tensor, whose depth has whole blocks.
Graph random_shared_rows(Dice& dice) {
  Net net;
  const auto depth = dice.one_of<int64_t>({128, 192, 256, 320, 384});
  const int64_t rows = dice.between(1, 40);
  Value x = net.input({dice.between(1, 2), dice.one_in(3) ? net.dim(0, rows) : rows, depth});
  if (dice.one_in(2)) x = add_node(op::LayerNorm{2, 1e-2}, {x});
  const int64_t columns = dice.between(1, 100);
  return net.finish({call("gelu", {matmul(x, net.weights({depth, columns})) + net.weights({columns})}),
                     matmul(x, net.weights({dice.between(1, 40), depth}), false, true)});
}

}  // namespace

Graph random_bfloat16_product(Dice& dice) {
  return lowered(dice, {random_matmul, random_swappable, random_conv, random_dense}, Scheme::bf16);
}

Graph random_bfloat16_path(Dice& dice) {
  return lowered(dice, {random_attention, random_attention, random_row_path, random_image_path, random_joins},
                 Scheme::bf16);
}

Graph random_float16_sums(Dice& dice) {
  return lowered(dice, {random_matmul, random_conv, random_dense, random_attention}, Scheme::fp16);
}

Graph random_float16_weights(Dice& dice) {
  return lowered(dice, {random_dense, random_shared_rows, random_winograd}, Scheme::fp16_weights);
}

Graph random_int16_rows(Dice& dice) {
  return lowered(dice, {random_shared_rows, random_joins}, Scheme::int16);
}

Graph random_int8_rows(Dice& dice) {
  return lowered(dice, {random_shared_rows, random_row_path, random_bottleneck}, Scheme::int8_rows);
}

Graph random_int8_blocks(Dice& dice) { return lowered(dice, {random_shared_rows}, Scheme::int8_blocks); }

Graph random_int8_path(Dice& dice) {
  return lowered(dice, {random_conv, random_image_path, random_bottleneck, random_joins}, Scheme::int8);
}

}  // namespace hone::test
