#include "compiler/import/tflite/model_file.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/graph/shapes.h"
#include "support/text.h"

namespace hone::tflite_import {
namespace {

constexpr int kComplex64 = 8;
constexpr const char* kDefaultSignature = "serving_default";
constexpr const char* kDamaged = "the TFLite file is truncated or damaged";

template <typename T>
const T& entry(const flatbuffers::Vector<flatbuffers::Offset<T>>* list, int64_t number, const char* what) {
  if (list == nullptr || number < 0 || std::cmp_greater_equal(number, list->size()))
    throw bad_input("the TFLite file is damaged: it has no " + std::string(what) + " " +
                    std::to_string(number));
  return *list->Get(static_cast<flatbuffers::uoffset_t>(number));
}

const file::Signature* choose_signature(const file::Model& model, const std::string& given) {
  const flatbuffers::uoffset_t count = model.signatures() != nullptr ? model.signatures()->size() : 0;
  if (given.empty() && count <= 1) return count == 0 ? nullptr : model.signatures()->Get(0);
  const std::string wanted = given.empty() ? kDefaultSignature : given;
  std::vector<std::string> keys;
  for (flatbuffers::uoffset_t k = 0; k < count; ++k) {
    const file::Signature* signature = model.signatures()->Get(k);
    if (keys.emplace_back(flatbuffers::GetString(signature->key())) == wanted) return signature;
  }
  throw bad_input("it has no signature " + wanted +
                  (keys.empty() ? "" : "; choose among " + list_in_words(keys) + " with --signature"));
}

void read_scales(const file::Scales& scales, Operand& operand) {
  if (scales.other_scheme() != 0) throw bad_input("its kind of quantisation is not supported");
  if (scales.scales() == nullptr || scales.scales()->size() == 0) return;
  operand.scales.assign(scales.scales()->begin(), scales.scales()->end());
  std::ranges::for_each(operand.scales, check_scale);
  operand.zero_points = integers_in(scales.zero_points());
  if (operand.zero_points.size() <= 1)
    operand.zero_points.resize(operand.scales.size(),
                               operand.zero_points.empty() ? 0 : operand.zero_points[0]);
  if (operand.zero_points.size() != operand.scales.size())
    throw bad_input("its scales and zero points differ in number");
  const Range range = range_of(size_of(operand.dtype) > 4 ? DType::int32 : operand.dtype);
  operand.axis = scales.axis();
  operand.was_signed = operand.dtype == DType::int8;
  for (int64_t& zero_point : operand.zero_points) {
    if (zero_point < range.min || zero_point > range.max)
      throw bad_input("its zero point " + std::to_string(zero_point) + " is outside its type");
    zero_point += operand.was_signed ? 128 : 0;
  }
  if (operand.was_signed) operand.dtype = DType::uint8;
}

}  // namespace

DType dtype_of(int type) {
  static const std::map<int, DType> kTypes{
      {0, DType::float32}, {1, DType::float16},  {2, DType::int32},   {3, DType::uint8},
      {4, DType::int64},   {6, DType::boolean},  {7, DType::int16},   {kComplex64, DType::float32},
      {9, DType::int8},    {10, DType::float64}, {15, DType::uint32}, {16, DType::uint16}};
  if (!kTypes.contains(type))
    throw bad_input("its element type, number " + std::to_string(type) + ", is not supported");
  return kTypes.at(type);
}

ModelFile::ModelFile(const std::string& bytes, const std::string& signature) : bytes_(bytes) {
  if (flatbuffers::Verifier whole = verifier(); !file::VerifyModelBuffer(whole)) throw bad_input(kDamaged);
  model_ = file::GetModel(bytes.data());
  if (model_->version() != 3)
    throw bad_input("TFLite's schema version " + std::to_string(model_->version()) + " is not supported");
  signature_ = choose_signature(*model_, signature);
  graph_ = &entry(model_->graphs(), signature_ != nullptr ? signature_->graph() : 0, "graph");
}

flatbuffers::Verifier ModelFile::verifier() const {
  return {reinterpret_cast<const uint8_t*>(bytes_.data()),
          std::min<size_t>(bytes_.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1)};
}

// Names the tensors in `numbers` by the signature's aliases. A tensor may have several aliases: one with no
// unclaimed entry in `numbers` is appended as an extra entry.
std::vector<NamedTensor> ModelFile::named(const Integers& numbers, const Aliases* aliases) const {
  std::vector<NamedTensor> tensors;
  std::multimap<int64_t, size_t> places;
  for (const int64_t number : numbers) {
    places.emplace(number, tensors.size());
    tensors.push_back({number, name_of(number)});
  }
  if (aliases == nullptr) return tensors;
  for (const file::Alias* alias : *aliases) {
    const std::string name = flatbuffers::GetString(alias->name());
    const NamedTensor tensor{alias->tensor(), name.empty() ? name_of(alias->tensor()) : name};
    const auto place = places.lower_bound(tensor.number);
    if (place == places.end() || place->first != tensor.number) {
      tensors.push_back(tensor);
    } else {
      tensors[place->second] = tensor;
      places.erase(place);
    }
  }
  return tensors;
}

std::vector<NamedTensor> ModelFile::inputs() const {
  const Integers numbers = integers_in(graph_->inputs());
  std::vector<NamedTensor> inputs = named(numbers, signature_ != nullptr ? signature_->inputs() : nullptr);
  if (inputs.size() > numbers.size())
    throw bad_input("its signature's input '" + inputs.back().name + "' is no input of its graph");
  std::set<std::string> names;
  for (const NamedTensor& input : inputs) {
    if (!names.insert(input.name).second) throw bad_input("two inputs are named '" + input.name + "'");
  }
  return inputs;
}

std::vector<NamedTensor> ModelFile::outputs() const {
  return named(integers_in(graph_->outputs()), signature_ != nullptr ? signature_->outputs() : nullptr);
}

const file::Tensor& ModelFile::tensor(int64_t number) const {
  return entry(graph_->tensors(), number, "tensor");
}

std::string ModelFile::name_of(int64_t number) const {
  const std::string name = flatbuffers::GetString(tensor(number).name());
  return name.empty() ? "tensor_" + std::to_string(number) : name;
}

file::Code ModelFile::code_of(const file::Operation& operation) const {
  const file::Kind& kind = entry(model_->kinds(), operation.kind(), "operator code");
  return std::max(kind.code(), static_cast<file::Code>(kind.small_code()));
}

std::string ModelFile::type_of(const file::Operation& operation) const {
  const file::Code code = code_of(operation);
  if (code == file::Code::CUSTOM)
    return "the custom operator " +
           flatbuffers::GetString(model_->kinds()->Get(operation.kind())->custom_name());
  const std::string name = file::EnumNameCode(code);
  return name.empty() ? "operator number " + std::to_string(static_cast<int>(code)) : name;
}

int ModelFile::last_option_of(const file::Operation& operation) const {
  const auto* options = static_cast<const flatbuffers::Table*>(operation.options());
  if (options == nullptr || operation.options_type() == file::Options::NONE) return 0;
  // The file's verifier skips options of a type that the schema lacks.
  if (flatbuffers::Verifier table = verifier(); !options->VerifyTableStart(table)) throw bad_input(kDamaged);
  // A vtable holds its own size, its table's size, and then each field's offset, which is 0 for an absent
  // one.
  const auto slot = [&](ptrdiff_t index) {
    return flatbuffers::ReadScalar<flatbuffers::voffset_t>(options->GetVTable() + 2 * index);
  };
  int last = std::max(slot(0) / 2 - 2, 0);
  while (last > 0 && slot(last + 1) == 0) --last;
  return last;
}

Operand ModelFile::describe(int64_t number) const {
  const file::Tensor& stored = tensor(number);
  try {
    if (stored.is_variable()) throw bad_input("it keeps a state between runs, which is not supported");
    if (stored.sparsity() != nullptr) throw bad_input("sparse tensors are not supported");
    Operand operand{.dtype = dtype_of(stored.type()), .is_complex = stored.type() == kComplex64};
    if (stored.scales() != nullptr && !is_float(operand.dtype) && operand.dtype != DType::boolean)
      read_scales(*stored.scales(), operand);
    // Some converters copy the weights' quantisation axis to the rank-1 bias.
    if (integers_in(stored.shape()).size() == 1) operand.axis = 0;
    return operand;
  } catch (const Error& error) {
    throw error.within("tensor '" + name_of(number) + "'");
  }
}

std::optional<Tensor> ModelFile::contents(int64_t number) const {
  const file::Tensor& stored = tensor(number);
  if (stored.buffer() == 0) return {};
  const file::Buffer& buffer = entry(model_->buffers(), stored.buffer(), "buffer");
  std::string_view data;
  if (buffer.data() != nullptr)
    data = {reinterpret_cast<const char*>(buffer.data()->data()), buffer.data()->size()};
  if (buffer.offset() > 1)
    data = bytes_.substr(std::min<uint64_t>(buffer.offset(), bytes_.size()), buffer.size());
  const Integers shape = integers_in(stored.shape());
  if (data.empty() && std::ranges::count(shape, 0) == 0) return {};
  check_size(shape_of(shape));
  const DType dtype = dtype_of(stored.type());
  if (stored.type() == kComplex64 || !element_count(shape_of(shape)).is(std::ssize(data) / size_of(dtype)))
    throw bad_input("the data of tensor '" + name_of(number) + "' does not suit its shape and type");
  Tensor values(dtype, shape);
  std::ranges::copy(std::as_bytes(std::span(data)).first(values.bytes().size()), values.bytes().begin());
  for (int64_t i = 0; dtype == DType::boolean && i < values.size(); ++i)
    values.set_integer(i, data[i] != 0 ? 1 : 0);
  return values;
}

}  // namespace hone::tflite_import
