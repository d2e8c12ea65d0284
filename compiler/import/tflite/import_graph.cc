#include "compiler/import/tflite/import_graph.h"

#include <algorithm>
#include <set>

#include "compiler/import/tflite/forms.h"
#include "compiler/import/tflite/model_file.h"
#include "compiler/import/translate.h"

namespace hone::tflite_import {
namespace {

const OperatorTable& operator_table() {
  static const OperatorTable kTable = [] {
    OperatorTable table;
    for (const auto group :
         {elementwise_operators, layer_operators, resize_operators, row_operators, shape_operators})
      table.merge(group());
    return table;
  }();
  return kTable;
}

Value flip_if_signed(const Operand& operand, const Value& value) {
  return operand.was_signed ? add_node(flip_function(value.dtype()), {value}) : value;
}

std::optional<Quantization> quantization_of(const Operand& operand) {
  if (operand.scales.size() != 1) return {};
  return Quantization{operand.scales[0], operand.zero_points[0] - (operand.was_signed ? 128 : 0)};
}

bool has_open_extent(const DeclaredInput& input) {
  return !input.shape ||
         std::ranges::any_of(*input.shape, [](const DeclaredExtent& extent) { return extent.value < 0; });
}

// An output's declared shape, if the file has a usable one. An empty shape may mean a scalar or an unknown
// shape. Without a shape signature, the stored shape is valid only for the inputs' stored sizes.
std::optional<DeclaredShape> shape_of_output(const file::Tensor& output, bool has_dynamic_input) {
  Integers extents = integers_in(output.signature());
  if (extents.empty() && !has_dynamic_input) extents = integers_in(output.shape());
  if (extents.empty()) return {};
  DeclaredShape declared;
  for (const int64_t extent : extents) declared.push_back({extent});
  return declared;
}

class Importer {
 public:
  Importer(const std::string& bytes, const std::string& signature) : file_(bytes, signature) {
    if (const auto* list = file_.graph().operations()) operations_.assign(list->begin(), list->end());
  }

  // Adds to the options the stored size of each dimension that they do not bind.
  DeclaredPorts declare_ports(ModelOptions& options) const {
    DeclaredPorts declared{declare_inputs(options), {}};
    const bool has_dynamic_input = std::ranges::any_of(declared.inputs, has_open_extent);
    for (const NamedTensor& output : file_.outputs())
      declared.outputs.push_back(shape_of_output(file_.tensor(output.number), has_dynamic_input));
    return declared;
  }

  ModelDescription describe() const {
    ModelOptions unbound;
    const DeclaredPorts declared = declare_ports(unbound);
    ModelDescription described;
    for (const DeclaredInput& input : declared.inputs)
      described.inputs.push_back({input.name, std::string(hone::name_of(input.dtype)), input.shape});
    for (const auto& [number, name] : file_.outputs()) {
      const Operand output = file_.describe(number);
      described.outputs.push_back({name,
                                   std::string(hone::name_of(output.was_signed ? DType::int8 : output.dtype)),
                                   declared.outputs[described.outputs.size()]});
    }
    for (const file::Operation* operation : operations_) {
      if (!operator_table().contains(file_.code_of(*operation)))
        described.unsupported.insert(file_.type_of(*operation));
    }
    return described;
  }

  // After a failure the import goes on, to report more problems. An operation that depends on a failed one is
  // only checked for support.
  void write(GraphWriter& writer, const std::vector<Value>& inputs) {
    writer_ = &writer;
    known_.clear();
    std::set<int64_t> lost;
    const std::vector<NamedTensor> ports = file_.inputs();
    for (size_t k = 0; k < ports.size(); ++k) {
      if (inputs[k].defined()) {
        add_input(ports[k].number, inputs[k]);
      } else {
        lost.insert(ports[k].number);
      }
    }
    for (const file::Operation* operation : operations_) {
      const bool is_supported = operator_table().contains(file_.code_of(*operation));
      if (!is_supported)
        writer.refusal().missing[file_.type_of(*operation)].push_back("'" + name_of(*operation) + "'");
      const bool has_inputs = std::ranges::none_of(integers_in(operation->inputs()),
                                                   [&](int64_t number) { return lost.contains(number); });
      if (is_supported && has_inputs &&
          writer.attempt("node '" + name_of(*operation) + "' (" + file_.type_of(*operation) + ")",
                         [&] { add_operation(*operation); }))
        continue;
      for (const int64_t number : integers_in(operation->outputs())) lost.insert(number);
    }
    if (!writer.refusal().describe().empty()) return;
    for (const auto& [number, name] : file_.outputs()) {
      const Operand output = find(number);
      if (output.is_complex) throw bad_input("output '" + name + "' is complex, which is not supported");
      const Value value = flip_if_signed(output, output.value);
      writer.graph().outputs.push_back({name, value.id(), quantization_of(output)});
    }
    if (writer.graph().outputs.empty()) throw bad_input("the model has no outputs");
  }

 private:
  std::string name_of(const file::Operation& operation) const {
    const Integers outputs = integers_in(operation.outputs());
    return outputs.empty() ? "" : file_.name_of(outputs[0]);
  }

  // A dynamic first axis is named "batch", unless an earlier batch axis has a different stored size. Any
  // other dynamic axis is named INPUT_AXIS. A dimension that no flag binds keeps its stored size.
  std::vector<DeclaredInput> declare_inputs(ModelOptions& options) const {
    const std::map<std::string, DeclaredShape> shaped = parse_shapes(options.shapes);
    std::map<std::string, int64_t> unbound;
    std::set<std::string> bound;
    std::vector<DeclaredInput> inputs;
    for (const auto& [number, name] : file_.inputs()) {
      const Operand operand = file_.describe(number);
      if (operand.is_complex) throw bad_input("input '" + name + "' is complex, which is not supported");
      const Integers stored = integers_in(file_.tensor(number).shape());
      const Integers signature = integers_in(file_.tensor(number).signature());
      DeclaredShape shape;
      for (const int64_t extent : stored) {
        const size_t axis = shape.size();
        const bool is_dynamic = extent < 0 || (axis < signature.size() && signature[axis] < 0);
        const bool is_batch =
            axis == 0 && (!unbound.contains("batch") || unbound["batch"] == std::max<int64_t>(extent, 1));
        const std::string dim = is_batch ? "batch" : name + "_" + std::to_string(axis);
        shape.push_back(is_dynamic ? DeclaredExtent{.name = dim} : DeclaredExtent{extent});
        if (is_dynamic) unbound.try_emplace(dim, std::max<int64_t>(extent, 1));
        if (is_dynamic && shaped.contains(name)) bound.insert(dim);
      }
      inputs.push_back({name, operand.was_signed ? DType::int8 : operand.dtype, shape});
    }
    for (const auto& dim : parse_dims(options.dims)) bound.insert(dim.first);
    for (const auto& [dim, extent] : unbound) {
      if (!bound.contains(dim)) options.dims.push_back(dim + "=" + std::to_string(extent));
    }
    return inputs;
  }

  void add_input(int64_t number, const Value& value) {
    Operand operand = file_.describe(number);
    for (Port& port : writer_->graph().inputs) {
      if (port.node == value.id()) port.quantization = quantization_of(operand);
    }
    operand.value = flip_if_signed(operand, value);
    known_[number] = std::move(operand);
  }

  Operand find(int64_t number) {
    if (known_.contains(number)) return known_.at(number);
    Operand operand = file_.describe(number);
    const std::optional<Tensor> contents = file_.contents(number);
    if (!contents) throw bad_input("nothing gives '" + file_.name_of(number) + "' a value");
    operand.value =
        flip_if_signed(operand, {*writer_, writer_->graph().add_constant(*contents, file_.name_of(number))});
    return known_[number] = std::move(operand);
  }

  void add_operation(const file::Operation& operation) {
    writer_->count_work();
    writer_->set_name(name_of(operation));
    check_form(file_, operation);
    std::vector<std::optional<Operand>> inputs;
    for (const int64_t number : integers_in(operation.inputs()))
      inputs.push_back(number == -1 ? std::nullopt : std::optional(find(number)));
    const Integers numbers = integers_in(operation.outputs());
    std::vector<Operand> results(numbers.size());
    std::ranges::transform(numbers, results.begin(), [&](int64_t number) { return file_.describe(number); });
    const Outputs values =
        operator_table().at(file_.code_of(operation))(Call(operation, inputs, results, *writer_));
    if (values.size() != results.size())
      throw bad_input("it has " + std::to_string(results.size()) + " outputs, and gives " +
                      std::to_string(values.size()));
    for (size_t k = 0; k < results.size(); ++k) {
      results[k].value = results[k].dtype == DType::float16 && values[k].dtype() == DType::float32
                             ? cast(values[k], DType::float16)
                             : values[k];
      if (results[k].value.dtype() != results[k].dtype)
        throw bad_input("its output is declared as " + std::string(hone::name_of(results[k].dtype)) +
                        ", and it gives " + to_string(values[k].type()));
      known_[numbers[k]] = results[k];
    }
  }

  ModelFile file_;
  std::vector<const file::Operation*> operations_;
  GraphWriter* writer_ = nullptr;
  std::map<int64_t, Operand> known_;
};

}  // namespace

ModelDescription describe(const std::string& bytes, const std::string& signature) {
  return Importer(bytes, signature).describe();
}

Graph import_graph(const std::string& bytes, const ModelOptions& options, const std::string& file) {
  Importer importer(bytes, options.signature);
  ModelOptions with_stored_sizes = options;
  const DeclaredPorts declared = importer.declare_ports(with_stored_sizes);
  return translate(declared, with_stored_sizes, std::bind_front(&Importer::write, &importer), file);
}

std::vector<std::string> supported_operators() {
  std::vector<std::string> names;
  for (const auto& entry : operator_table()) names.emplace_back(file::EnumNameCode(entry.first));
  std::ranges::sort(names);
  return names;
}

}  // namespace hone::tflite_import
