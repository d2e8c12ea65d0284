// Inside this folder: a verified TFLite file, and the tensors of its first graph.
#pragma once

#include "compiler/import/tflite/call.h"

namespace hone::tflite_import {

class ModelFile {
 public:
  // The bytes must outlive it. Damaged ones are bad input, as is any number below that names nothing.
  explicit ModelFile(const std::string& bytes);

  const file::Graph& graph() const { return *graph_; }
  const file::Tensor& tensor(int64_t number) const;
  std::string name_of(int64_t number) const;

  file::Code code_of(const file::Operation& operation) const;
  std::string type_of(const file::Operation& operation) const;  // For people.

  // All but its value.
  Operand describe(int64_t number) const;
  // Its contents, as the file stores them, if it is a constant.
  std::optional<Tensor> contents(int64_t number) const;

 private:
  std::string_view bytes_;
  const file::Model* model_ = nullptr;
  const file::Graph* graph_ = nullptr;
};

}  // namespace hone::tflite_import
