// Inside this folder: a verified TFLite file, and the tensors of the graph that its signature names, or of
// its first.
#pragma once

#include "compiler/import/tflite/call.h"

namespace hone::tflite_import {

struct NamedTensor {
  int64_t number = 0;
  std::string name;
};

class ModelFile {
 public:
  // The bytes must outlive it. Damaged ones are bad input, as is any number below that names nothing.
  // `signature` is a key, or empty for the only or the default one.
  ModelFile(const std::string& bytes, const std::string& signature);

  const file::Graph& graph() const { return *graph_; }
  // In the graph's order, under the signature's names.
  std::vector<NamedTensor> inputs() const;
  std::vector<NamedTensor> outputs() const;

  const file::Tensor& tensor(int64_t number) const;
  std::string name_of(int64_t number) const;

  file::Code code_of(const file::Operation& operation) const;
  std::string type_of(const file::Operation& operation) const;  // For people.

  // The place of the last field that its options hold, counted from 1. It is 0 if they hold none.
  int last_option_of(const file::Operation& operation) const;

  // All but its value.
  Operand describe(int64_t number) const;
  // Its contents, as the file stores them, if it is a constant.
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

// From TFLite's number for an element type. One that hone lacks is bad input.
DType dtype_of(int type);

}  // namespace hone::tflite_import
