// The definitions, through the interpreter, against values worked out from the operators' meanings.
#include "compiler/eval/interpreter.h"
#include "tests/kit/errors.h"
#include "tests/kit/net.h"

namespace hone::test {
namespace {

using Numbers = std::vector<double>;

Numbers result_of(const Operator& op, const std::vector<Tensor>& inputs) {
  std::vector<TensorType> types;
  for (const Tensor& input : inputs) types.push_back({input.dtype(), shape_of(input.shape())});
  return values_of(evaluate(define(op, types), inputs));
}

TEST(Operators, MatMulHonoursItsFlags) {
  const std::vector inputs{tensor_of({2, 2}, {1, 2, 3, 4}), tensor_of({2, 2}, {5, 6, 7, 8})};
  EXPECT_EQ(result_of(op::MatMul{false, false}, inputs), (Numbers{19, 22, 43, 50}));
  EXPECT_EQ(result_of(op::MatMul{false, true}, inputs), (Numbers{17, 23, 39, 53}));
  EXPECT_EQ(result_of(op::MatMul{true, false}, inputs), (Numbers{26, 30, 38, 44}));
  EXPECT_EQ(result_of(op::MatMul{true, true}, inputs), (Numbers{23, 31, 34, 46}));
}

TEST(Operators, ConvPadsStridesAndDilates) {
  const std::vector inputs{tensor_of({1, 1, 5}, {1, 2, 3, 4, 5}), tensor_of({1, 1, 2}, {10, 1})};
  EXPECT_EQ(result_of(op::Conv{{{2}, {2}, {1}, {1}}}, inputs), (Numbers{2, 24, 40}));
}

TEST(Operators, PaddingNeverWinsAMaximumAndOverhangIsNeverCounted) {
  const std::vector inputs{tensor_of({1, 1, 3}, {-1, -2, -6})};
  EXPECT_EQ(result_of(op::Pool{op::PoolKind::max, {2}, window(1, 1, 1)}, inputs), (Numbers{-1, -1, -2, -6}));
  EXPECT_EQ(result_of(op::Pool{op::PoolKind::average, {2}, window(1, 2, 0), true, true}, inputs),
            (Numbers{-1.5, -6}));
}

TEST(Operators, PadHasFourModes) {
  const auto padded = [](op::PadMode mode) {
    return result_of(op::Pad{{2}, {1}, mode}, {tensor_of({3}, {1, 2, 3})});
  };
  EXPECT_EQ(padded(op::PadMode::constant), (Numbers{0, 0, 1, 2, 3, 0}));
  EXPECT_EQ(padded(op::PadMode::edge), (Numbers{1, 1, 1, 2, 3, 3}));
  EXPECT_EQ(padded(op::PadMode::reflect), (Numbers{3, 2, 1, 2, 3, 2}));
  EXPECT_EQ(padded(op::PadMode::wrap), (Numbers{2, 3, 1, 2, 3, 1}));
}

TEST(Operators, SoftmaxDoesNotOverflow) {
  EXPECT_EQ(result_of(op::Softmax{0}, {tensor_of({3}, {1000, 1000, -1000})}), (Numbers{0.5, 0.5, 0}));
}

TEST(Operators, LayerNormStandardises) {
  EXPECT_EQ(result_of(op::LayerNorm{0, 0}, {tensor_of({4}, {3, 7, 3, 7})}), (Numbers{-1, 1, -1, 1}));
}

TEST(Operators, GatherCountsFromTheEndAndRefusesWhatIsOutside) {
  const auto gather = [](double index) {
    return result_of(op::Gather{0}, {tensor_of({3}, {4, 5, 6}), tensor_of({1}, {index}, DType::int64)});
  };
  EXPECT_EQ(gather(-1), Numbers{6});
  EXPECT_THROW(gather(3), Error);
  EXPECT_THROW(gather(-4), Error);
}

TEST(Operators, ShapesThatDoNotSuitAreNamed) {
  Net net;
  EXPECT_THAT([&] { matmul(net.input({2, 3}), net.input({4, 5})); }, is_refused("inner extents 3 and 4"));
  EXPECT_THAT([&] { conv(net.input({1, 3, 2, 2}), net.weights({4, 3, 3, 3})); }, is_refused("does not fit"));
  EXPECT_THAT([&] { reshape(net.input({6}), {4}); }, is_refused("cannot reshape"));
}

}  // namespace
}  // namespace hone::test
