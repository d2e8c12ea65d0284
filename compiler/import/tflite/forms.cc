#include "compiler/import/tflite/forms.h"

#include <fmt/format.h>

namespace hone::tflite_import {
namespace {

using file::Code;
using file::Options;

struct Form {
  size_t most_inputs = 1;
  Options options = Options::NONE;
  // How many fields of the options table are accepted. Those of them that schema.fbs omits only describe
  // LiteRT's intermediate values, or are ignored by LiteRT too.
  int fields = 0;
};

// An operator that is not listed has one input and no options.
Form form_of(Code code) {
  static const std::map<Code, Form> kForms = [] {
    std::map<Code, Form> forms{{Code::ADD, {2, Options::Add, 2}},
                               {Code::ARG_MAX, {2, Options::ArgMax, 1}},
                               {Code::ARG_MIN, {2, Options::ArgMin, 1}},
                               {Code::AVERAGE_POOL_2D, {1, Options::Pool, 6}},
                               {Code::BATCH_MATMUL, {2, Options::MatMul, 3}},
                               {Code::CAST, {1, Options::Cast, 2}},
                               {Code::CONCATENATION, {SIZE_MAX, Options::Concat, 2}},
                               {Code::CONV_2D, {3, Options::Convolution, 7}},
                               {Code::DEPTHWISE_CONV_2D, {3, Options::Depthwise, 7}},
                               {Code::DEPTH_TO_SPACE, {1, Options::DepthToSpace, 1}},
                               {Code::DIV, {2, Options::Div, 1}},
                               {Code::FULLY_CONNECTED, {3, Options::Dense, 5}},
                               {Code::GATHER, {2, Options::Gather, 2}},
                               {Code::GELU, {1, Options::Gelu, 1}},
                               {Code::L2_NORMALIZATION, {1, Options::L2Norm, 1}},
                               {Code::LEAKY_RELU, {1, Options::LeakyRelu, 1}},
                               {Code::MAX_POOL_2D, {1, Options::Pool, 6}},
                               {Code::MIRROR_PAD, {2, Options::MirrorPad, 1}},
                               {Code::MUL, {2, Options::Mul, 1}},
                               {Code::PACK, {SIZE_MAX, Options::Pack, 2}},
                               {Code::RESHAPE, {2, Options::Reshape, 1}},
                               {Code::RESIZE_BILINEAR, {2, Options::Bilinear, 4}},
                               {Code::RESIZE_NEAREST_NEIGHBOR, {2, Options::Nearest, 2}},
                               {Code::SHAPE, {1, Options::ShapeOf, 1}},
                               {Code::SOFTMAX, {1, Options::Softmax, 1}},
                               {Code::SPACE_TO_DEPTH, {1, Options::SpaceToDepth, 1}},
                               {Code::SPLIT, {2, Options::Split, 1}},
                               {Code::SPLIT_V, {3, Options::SplitV, 1}},
                               {Code::SQUEEZE, {1, Options::Squeeze, 1}},
                               {Code::STRIDED_SLICE, {4, Options::StridedSlice, 6}},
                               {Code::SUB, {2, Options::Sub, 2}},
                               {Code::TRANSPOSE_CONV, {4, Options::TransposedConvolution, 5}},
                               {Code::UNPACK, {1, Options::Unpack, 2}}};
    for (const Code it : {Code::MEAN, Code::REDUCE_MAX, Code::REDUCE_MIN, Code::REDUCE_PROD, Code::SUM})
      forms[it] = {2, Options::Reduce, 1};
    for (const Code it : {Code::BROADCAST_TO,  Code::EQUAL,      Code::EXPAND_DIMS,
                          Code::FILL,          Code::GATHER_ND,  Code::GREATER,
                          Code::GREATER_EQUAL, Code::LESS,       Code::LESS_EQUAL,
                          Code::LOGICAL_AND,   Code::LOGICAL_OR, Code::MAXIMUM,
                          Code::MINIMUM,       Code::NOT_EQUAL,  Code::POW,
                          Code::PRELU,         Code::RFFT2D,     Code::SQUARED_DIFFERENCE,
                          Code::TILE,          Code::TRANSPOSE})
      forms[it] = {2};
    for (const Code it : {Code::BATCH_TO_SPACE_ND, Code::PAD, Code::PADV2, Code::SELECT_V2, Code::SLICE,
                          Code::SPACE_TO_BATCH_ND})
      forms[it] = {3};
    return forms;
  }();
  return kForms.contains(code) ? kForms.at(code) : Form();
}

// `options` is null if the operation's options have another type.
void check_count(const auto* options, size_t count, const char* noun) {
  if (options != nullptr && options->count() != static_cast<int64_t>(count))
    throw bad_input(fmt::format("its options give it {} {}, and it has {}", options->count(), noun, count));
}

// Type 0 is float32, which an index or an extent never is, so 0 means that the field was omitted.
void check_type(const auto* options, const file::Tensor& result) {
  if (options == nullptr || options->type() == 0 || options->type() == result.type()) return;
  throw bad_input(fmt::format("its output is declared as {}, and its options ask for {}",
                              name_of(dtype_of(result.type())), name_of(dtype_of(options->type()))));
}

}  // namespace

void check_form(const ModelFile& model, const file::Operation& operation) {
  const Form form = form_of(model.code_of(operation));
  Integers inputs = integers_in(operation.inputs());
  while (!inputs.empty() && inputs.back() == -1) inputs.pop_back();
  if (inputs.size() > form.most_inputs)
    throw bad_input(fmt::format("it has {} inputs, and takes at most {}", inputs.size(), form.most_inputs));

  const int last = model.last_option_of(operation);
  if (last > 0 && operation.options_type() != form.options)
    throw bad_input("it has options of another operator, or of a later version of TFLite");
  if (last > form.fields)
    throw bad_input(fmt::format("field {} of its options is of a later version of TFLite", last));

  const Integers outputs = integers_in(operation.outputs());
  if (outputs.empty()) throw bad_input("it has no outputs");
  if (operation.options_type() != form.options) return;
  check_count(operation.options_as_Pack(), inputs.size(), "inputs");
  check_count(operation.options_as_Split(), outputs.size(), "outputs");
  check_count(operation.options_as_SplitV(), outputs.size(), "outputs");
  check_count(operation.options_as_Unpack(), outputs.size(), "outputs");
  check_type(operation.options_as_ArgMax(), model.tensor(outputs[0]));
  check_type(operation.options_as_ArgMin(), model.tensor(outputs[0]));
  check_type(operation.options_as_ShapeOf(), model.tensor(outputs[0]));
}

}  // namespace hone::tflite_import
