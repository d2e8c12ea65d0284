// Inside this folder: a verified TFLite file, and the tensors of one subgraph: the one that the chosen
// signature names, or the first if the file has no signatures.
#pragma once

#include "compiler/import/tflite/call.h"

namespace hone::tflite_import {

struct NamedTensor {
  int64_t number = 0;
  std::string name;
};

class ModelFile {
 public:
  // `bytes` must outlive this object. A damaged file is bad input, as is an out-of-range tensor number in any
  // method. `signature` is a key, or empty for the file's only or default signature.
  ModelFile(const std::string& bytes, const std::string& signature);

  const file::Graph& graph() const { return *graph_; }
  // In the graph's order, under the signature's names.
  std::vector<NamedTensor> inputs() const;
  std::vector<NamedTensor> outputs() const;

  const file::Tensor& tensor(int64_t number) const;
  std::string name_of(int64_t number) const;

  file::Code code_of(const file::Operation& operation) const;
  std::string type_of(const file::Operation& operation) const;  // The operator's name, for messages.

  // The 1-based position of the last field present in the operation's options, or 0 if none is present.
  int last_option_of(const file::Operation& operation) const;

  // A tensor's type and quantisation. The Operand's `value` is left undefined.
  Operand describe(int64_t number) const;
  // A constant tensor's contents, as the file stores them. Nothing if the tensor is not a constant.
  std::optional<Tensor> contents(int64_t number) const;

 private:
  using Aliases = flatbuffers::Vector<flatbuffers::Offset<file::Alias>>;

  flatbuffers::Verifier verifier() const;
  std::vector<NamedTensor> named(const Integers& numbers, const Aliases* aliases) const;

  std::string_view bytes_;
  const file::Model* model_ = nullptr;
  const file::Signature* signature_ = nullptr;  // Older files have none.
  const file::Graph* graph_ = nullptr;
};

// Converts TFLite's number for an element type. An unsupported type is bad input.
DType dtype_of(int type);

}  // namespace hone::tflite_import
