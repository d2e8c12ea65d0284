#include "compiler/eval/interpreter.h"
#include "compiler/import/onnx/import_graph.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/order.h"
#include "compiler/import/onnx/schemas.h"
#include "tests/kit/errors.h"
#include "tests/kit/tensors.h"

namespace hone::test {
namespace {

using onnx_import::Attribute;
using onnx_import::Body;
using onnx_import::Integers;
using onnx_import::Model;
using onnx_import::Operation;
using testing::ElementsAre;

constexpr int64_t kFloat = 1;
constexpr int64_t kInt64 = 7;

Operation node(const std::string& type, std::vector<std::string> inputs,
               std::map<std::string, Attribute> attributes = {}, const std::string& output = "y") {
  return {"", type, output, std::move(inputs), {output}, std::move(attributes)};
}

// From x, a float32 [2, 3], to y.
Model model_of(int64_t opset, std::vector<Operation> operations) {
  return {opset, {{{"x", true, kFloat, DeclaredShape{{2}, {3}}}}, {{"y"}}, {}, std::move(operations)}};
}

void add_initializer(Model& model, const std::string& name, const Tensor& value) {
  model.graph.initializers[name] = {[value] { return value; }};
}

std::vector<double> run(const Model& model) {
  return values_of(evaluate(import_graph(model, {}), {tensor_of({2, 3}, {1, 2, 3, 5, 6, 7})})[0]);
}

auto importing(const Model& model, const ModelOptions& options = {}) {
  return [=] { import_graph(model, options); };
}

TEST(Onnx, AxesAreAnAttributeOrAnInputAsTheOpsetSays) {
  const Operation by_attribute = node("ReduceMean", {"x"}, {{"axes", Integers{1}}});
  EXPECT_THAT(run(model_of(17, {by_attribute})), ElementsAre(2, 6));
  EXPECT_THAT(importing(model_of(18, {by_attribute})),
              is_refused("node 'y' (ReduceMean): its attribute axes belongs to opsets 7 to 17"));

  Model by_input = model_of(18, {node("ReduceMean", {"x", "axes"})});
  add_initializer(by_input, "axes", tensor_of({1}, {1}, DType::int64));
  EXPECT_THAT(run(by_input), ElementsAre(2, 6));
  by_input.opset = 17;
  EXPECT_THAT(importing(by_input), is_refused("it has 2 inputs, and in opset 17 takes at most 1"));
}

TEST(Onnx, EveryOperatorRefusesAnAttributeThatItLacks) {
  for (const auto& entry : onnx_import::operator_table()) {
    const Operation odd = node(entry.first, {}, {{"flavour", int64_t{1}}});
    EXPECT_THAT([&] { check_schema(entry.first, odd, onnx_import::kNewestOpset); },
                is_refused("has no attribute flavour"));
  }
}

TEST(Onnx, ANodeThatBreaksItsSchemaIsRefused) {
  const std::vector<std::pair<Operation, std::string>> cases{
      {node("LeakyRelu", {"x"}, {{"alpah", 0.5}}), "no attribute alpah (did you mean alpha?)"},
      {node("Cast", {"x"}, {{"to", kFloat}, {"saturate", int64_t{1}}}), "belongs to opsets 19 to 29"},
      {node("Dropout", {"x"}, {{"seed", 0.5}}), "seed has the wrong type; it must be int"},
      {node("ReduceMax", {"x"}, {{"keepdims", int64_t{2}}}), "keepdims must be 0 or 1, not 2"},
      {node("Add", {"x", "x", "x"}), "it has 3 inputs"},
      {node("Add", {"x"}), "it has 1 input, and in opset 17 takes at least 2"},
      {node("BitShift", {"x", "x"}), "it lacks the attribute direction"},
      {node("Gelu", {"x"}), "came with opset 20"},
      {node("BitShift", {"x", "x"}, {{"direction", "UP"}}), "the direction 'UP' is not supported"},
      {{"", "Relu", "y", {"x"}, {"y", "z"}}, "it has 2 outputs"}};
  for (const auto& [operation, words] : cases)
    EXPECT_THAT(importing(model_of(17, {operation})), is_refused(words));
}

TEST(Onnx, WhatMeansNothingIsLetThrough) {
  const Model model = model_of(
      17, {node("Neg", {"x", ""}, {{"__tool", "note"}}), node("Relu", {"x"}, {{"flavour", 0.5}}, "unused")});
  EXPECT_THAT(run(model), ElementsAre(-1, -2, -3, -5, -6, -7));
}

TEST(Onnx, ANodeThatContradictsItselfIsRefused) {
  const std::vector<std::pair<Operation, std::string>> cases{
      {node("Split", {"x"}, {{"num_outputs", int64_t{2}}}), "num_outputs is 2, and it has 1"},
      {node("Constant", {}, {{"value_int", int64_t{1}}, {"value_float", 2.0}}), "more than one value"},
      {node("RNN", {"x", "x", "x"}, {{"hidden_size", int64_t{4}}}), "hidden_size 4 does not suit"},
      {node("Conv", {"x", "x"}, {{"auto_pad", "VALID"}, {"pads", Integers{1, 1}}}), "both pads and"}};
  for (const auto& [operation, words] : cases)
    EXPECT_THAT(importing(model_of(18, {operation})), is_refused(words));
}

TEST(Onnx, AFunctionHasItsOwnOpsetAndAttributes) {
  Model model = model_of(18, {node("Rows", {"x"}, {{"along", Integers{1}}})});
  onnx_import::Function& function = model.functions["Rows"];
  function.body = {{{"x"}},
                   {{"y"}},
                   {},
                   {node("ReduceMean", {"x"}, {{"axes", onnx_import::AttributeReference{"along"}}})}};
  function.opset = 17;
  function.attributes = {"along"};
  EXPECT_THAT(run(model), ElementsAre(2, 6));
  function.opset = 18;
  EXPECT_THAT(importing(model), is_refused("axes belongs to opsets 7 to 17"));
  model.graph.operations = {node("Rows", {"x"}, {{"alnog", Integers{1}}})};
  EXPECT_THAT(importing(model), is_refused("the function has no attribute alnog"));
}

TEST(Onnx, AnOutputHasTheNumbersOfItsDeclaredShapeAndAnyNames) {
  Model model = model_of(17, {node("Relu", {"x"})});
  model.graph.inputs[0].shape = DeclaredShape{{.name = "n"}, {3}};
  const auto declared_as = [&](const DeclaredShape& shape, const char* dim) {
    model.graph.outputs[0].shape = shape;
    return importing(model, {.dims = {dim}});
  };
  for (const DeclaredShape& shape : {DeclaredShape{{2}, {3}}, {{}, {}}, {{.name = "m"}, {.name = "n"}}})
    EXPECT_NO_THROW(declared_as(shape, "n=2")());
  for (const DeclaredShape& shape : {DeclaredShape{{3}, {2}}, {{6}}, {}, {{}, {4}}, {{}, {}, {1}}})
    EXPECT_THAT(declared_as(shape, "n=2"), is_refused("output 'y' is declared with the shape"));
  EXPECT_NO_THROW(declared_as({{.name = "m"}, {3}}, "n=1..4")());
  for (const char* dim : {"n=1..4", "n=2..4", "n=1", "n=6"}) {
    for (const int64_t batch : {1, 4, 9}) EXPECT_NO_THROW(declared_as({{batch}, {3}}, dim)());
    EXPECT_THAT(declared_as({{1}, {6}}, dim), is_refused("the shape [1, 6]"));
  }
}

TEST(Onnx, AnOutputHasItsDeclaredTypeInABranchToo) {
  const auto branch =
      std::make_shared<const Body>(Body{{}, {{"z", true, kInt64}}, {}, {node("Neg", {"x"}, {}, "z")}});
  Model model = model_of(17, {node("If", {"yes"}, {{"then_branch", branch}, {"else_branch", branch}})});
  add_initializer(model, "yes", tensor_of({}, {1}, DType::boolean));
  EXPECT_THAT(importing(model), is_refused("output 'z' is declared as int64"));

  model = model_of(17, {node("Neg", {"x"})});
  model.graph.outputs[0].is_tensor = false;
  EXPECT_THAT(importing(model), is_refused("output 'y' is not a tensor"));
}

TEST(Onnx, NodesRunAfterThoseThatTheyReadAndOnlyIfNeeded) {
  Model model = model_of(17, {node("Add", {"a", "b"}), node("Neg", {"a"}, {}, "b"),
                              node("Abs", {"x"}, {}, "unused"), node("Relu", {"x"}, {}, "a")});
  std::vector<std::string> names;
  for (const Operation* operation : order_of(model.graph)) names.push_back(operation->name);
  EXPECT_THAT(names, ElementsAre("a", "b", "y"));
  model.graph.operations.back().inputs = {"b"};
  EXPECT_THAT(importing(model), is_refused("in a cycle"));
}

}  // namespace
}  // namespace hone::test
