// Inside this folder: the ONNX file that `hone quantize` starts from, at the sizes of its samples.
#pragma once

#include "compiler/quantize/qdq_writer.h"
#include "compiler/quantize/samples.h"

namespace hone::quantize {

struct SourceModel {
  std::filesystem::path path;
  std::string bytes;
  onnx_import::Model model;
  ModelOptions options;
  Facts facts;

  // The graph of this model, or of one that was written from it. If `tensors` are given, they replace its
  // outputs.
  Graph import(const std::vector<std::string>& tensors = {}) const;
  Graph import_written(const std::string& written, const std::vector<std::string>& tensors = {}) const;

  std::string write(const Scales& scales, const std::vector<QuantizedLayer>& layers) const {
    return write_qdq(bytes, path, facts, scales, model.graph, layers);
  }
};

}  // namespace hone::quantize
