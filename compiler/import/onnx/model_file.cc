#include "compiler/import/onnx/model_file.h"

#include <onnx/onnx-ml.pb.h>

#include "compiler/import/onnx/tensor_data.h"
#include "support/error.h"
#include "support/files.h"

namespace hone::onnx_import {
namespace {

// The error for a file that does not parse. It says what the file is instead, if the first bytes show that.
Error not_a_model(std::string_view bytes) {
  if (bytes.empty()) return bad_input("the file is empty");
  if (is_lfs_pointer(bytes))
    return bad_input("the file is a Git LFS pointer, not the model; run `git lfs pull`");
  if (bytes.size() >= 8 && bytes.substr(4, 4) == "TFL3")
    return bad_input("the file is a TFLite model, and this takes ONNX");
  if (bytes.starts_with("PK\3\4")) {
    return bad_input(
        "the file is a zip archive, such as a PyTorch checkpoint, not an ONNX model; export it with "
        "torch.onnx.export");
  }
  if (bytes.starts_with("<")) return bad_input("the file is a web page, not an ONNX model");
  // 0x08 is the tag of ir_version, which every ONNX writer puts first.
  if (bytes.starts_with('\x08')) return bad_input("the ONNX file is truncated or damaged");
  return bad_input("the file is not an ONNX model, nor a TFLite one");
}

Declaration convert(const onnx::ValueInfoProto& value) {
  const onnx::TypeProto::Tensor& tensor = value.type().tensor_type();
  const bool is_untyped = value.type().value_case() == onnx::TypeProto::VALUE_NOT_SET;
  Declaration declaration{value.name(), is_untyped || value.type().has_tensor_type(), tensor.elem_type()};
  if (!tensor.has_shape()) return declaration;
  DeclaredShape& shape = declaration.shape.emplace();
  for (const auto& dim : tensor.shape().dim()) {
    const bool fixed = dim.has_dim_value() && dim.dim_value() >= 0;
    shape.push_back({fixed ? dim.dim_value() : -1, dim.dim_param() == "?" ? "" : dim.dim_param()});
  }
  return declaration;
}

std::string domain_of(const std::string& name) { return name == "ai.onnx" ? "" : name; }

// Debian 12's protobuf classes are older than these fields, so they are read by their numbers.
constexpr int kOverloadOfNode = 8;
constexpr int kDefaultsOfFunction = 11;
constexpr int kOverloadOfFunction = 13;

std::vector<std::string> newer_fields(const google::protobuf::Message& message, int number) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<std::string> found;
  // Newer protobuf classes know the field, so it is not among the unknown fields. It is then either one
  // string or a list of messages.
  if (const google::protobuf::FieldDescriptor* known = message.GetDescriptor()->FindFieldByNumber(number)) {
    if (!known->is_repeated()) return {reflection.GetString(message, known)};
    for (int i = 0; i < reflection.FieldSize(message, known); ++i)
      found.push_back(reflection.GetRepeatedMessage(message, known, i).SerializeAsString());
  }
  const google::protobuf::UnknownFieldSet& fields = reflection.GetUnknownFields(message);
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    if (field.number() == number && field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
      found.emplace_back(field.length_delimited());
  }
  return found;
}

std::string with_overload(const std::string& name, const google::protobuf::Message& message, int number) {
  const std::vector<std::string> overloads = newer_fields(message, number);
  return overloads.empty() || overloads.back().empty() ? name : name + ":" + overloads.back();
}

class Converter {
 public:
  Converter(std::shared_ptr<onnx::ModelProto> proto, std::filesystem::path path)
      : proto_(std::move(proto)), path_(std::move(path)) {}

  Model run() {
    for (const auto& opset : proto_->opset_import()) {
      if (domain_of(opset.domain()).empty()) model_.opset = opset.version();
    }
    model_.graph = body(proto_->graph());
    model_.properties = {{"producer_name", proto_->producer_name()},
                         {"domain", proto_->domain()},
                         {"model_version", std::to_string(proto_->model_version())},
                         {"doc_string", proto_->doc_string()},
                         {"graph_name", proto_->graph().name()},
                         {"graph_doc_string", proto_->graph().doc_string()}};
    for (const auto& entry : proto_->metadata_props()) model_.metadata[entry.key()] = entry.value();
    for (const auto& function : proto_->functions()) add_function(function);
    return std::move(model_);
  }

 private:
  StoredTensor store(const onnx::TensorProto& tensor) {
    if (const std::optional<std::filesystem::path> file = external_file(tensor)) {
      if (model_.external_files.insert(*file).second) check_external_file(path_, *file);
    }
    return {[keep_alive = proto_, &tensor, path = path_] { return read_tensor(tensor, path); },
            narrow_type_of(tensor.data_type())};
  }

  Attribute attribute(const onnx::AttributeProto& it) {
    using Kind = onnx::AttributeProto;
    if (!it.ref_attr_name().empty()) return AttributeReference{it.ref_attr_name()};
    switch (it.type()) {
      case Kind::INT: return int64_t{it.i()};
      case Kind::FLOAT: return double{it.f()};
      case Kind::STRING: return it.s();
      case Kind::INTS: return std::vector<int64_t>(it.ints().begin(), it.ints().end());
      case Kind::FLOATS: return std::vector<double>(it.floats().begin(), it.floats().end());
      case Kind::STRINGS: return std::vector<std::string>(it.strings().begin(), it.strings().end());
      case Kind::TENSOR: return store(it.t());
      case Kind::GRAPH: return std::make_shared<const Body>(body(it.g()));
      default: return {};
    }
  }

  Operation operation(const onnx::NodeProto& node) {
    Operation result{domain_of(node.domain()),
                     with_overload(node.op_type(), node, kOverloadOfNode),
                     node.name(),
                     {node.input().begin(), node.input().end()},
                     {node.output().begin(), node.output().end()}};
    if (result.name.empty() && !result.outputs.empty()) result.name = result.outputs[0];
    for (const auto& it : node.attribute()) {
      if (!result.attributes.try_emplace(it.name(), attribute(it)).second)
        throw bad_input("node '" + result.name + "' has two attributes named " + it.name());
    }
    return result;
  }

  Body body(const onnx::GraphProto& graph) {
    if (graph.sparse_initializer_size() > 0) throw bad_input("sparse initializers are not supported");
    Body result;
    for (const auto& input : graph.input()) result.inputs.push_back(convert(input));
    for (const auto& output : graph.output()) result.outputs.push_back(convert(output));
    for (const auto& tensor : graph.initializer()) {
      if (!result.initializers.try_emplace(tensor.name(), store(tensor)).second) {
        throw bad_input("two initializers are named '" + tensor.name() + "'");
      }
    }
    for (const auto& node : graph.node()) result.operations.push_back(operation(node));
    return result;
  }

  void add_function(const onnx::FunctionProto& source) {
    const std::string domain = domain_of(source.domain());
    Function& function = model_.functions[(domain.empty() ? "" : domain + ".") +
                                          with_overload(source.name(), source, kOverloadOfFunction)];
    for (const std::string& name : source.input()) function.body.inputs.push_back({name});
    for (const std::string& name : source.output()) function.body.outputs.push_back({name});
    for (const auto& node : source.node()) function.body.operations.push_back(operation(node));
    for (const auto& opset : source.opset_import()) {
      if (domain_of(opset.domain()).empty()) function.opset = opset.version();
    }
    if (model_.opset == 0) model_.opset = function.opset;
    function.attributes.insert(source.attribute().begin(), source.attribute().end());
    for (const std::string& bytes : newer_fields(source, kDefaultsOfFunction)) {
      // Parse into a spare part of the ModelProto, because a StoredTensor keeps only that message alive.
      onnx::AttributeProto& parsed =
          *proto_->add_training_info()->mutable_algorithm()->add_node()->add_attribute();
      if (!parsed.ParseFromString(bytes)) throw bad_input("the function '" + source.name() + "' is damaged");
      function.attributes.insert(parsed.name());
      function.defaults[parsed.name()] = attribute(parsed);
    }
  }

  std::shared_ptr<onnx::ModelProto> proto_;
  std::filesystem::path path_;
  Model model_;
};

}  // namespace

std::string read_model_bytes(const std::filesystem::path& path) {
  std::error_code unknown;
  const uintmax_t size = std::filesystem::file_size(path, unknown);
  if (!unknown && size > INT32_MAX) {
    throw bad_input(path.string() + ": an ONNX file holds at most 2 GB; save the weights as external data");
  }
  if (std::filesystem::is_other(path, unknown)) throw bad_input(path.string() + ": it is not a regular file");
  return read_file(path);
}

Model parse_model(std::string bytes, const std::filesystem::path& path) {
#if GOOGLE_PROTOBUF_VERSION < 4022000
  const google::protobuf::LogSilencer quiet;
#endif
  const auto proto = std::make_shared<onnx::ModelProto>();
  if (!proto->ParseFromString(bytes) || !proto->has_graph()) throw not_a_model(bytes);
  std::string().swap(bytes);
  if (proto->opset_import().empty()) throw bad_input("the ONNX file names no opset, so it may be truncated");
  return Converter(proto, path).run();
}

}  // namespace hone::onnx_import
