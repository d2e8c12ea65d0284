// Reads a model file into a graph. Any fault in the file is bad input, with the file's name in the message.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/import/model_description.h"
#include "compiler/import/model_options.h"

namespace hone {

Graph import_model(const std::filesystem::path& path, const ModelOptions& options);

ModelDescription describe_model(const std::filesystem::path& path, const std::string& signature);

// The options that an import's error message would suggest: with a size for each unbound dimension, each
// range narrowed to what the model accepts, and --max-extent if it is needed. Unchanged if the model imports.
ModelOptions mend_options(const std::filesystem::path& path, const ModelOptions& options);

// The files of external weights that the model needs, relative to its folder, sorted. Each exists inside it.
std::vector<std::filesystem::path> external_files(const std::filesystem::path& path);

// The sorted names of the supported ONNX or TFLite operators.
std::vector<std::string> supported_operators(bool of_tflite);

// SHA-256, in hex, over the contents of the model and its external files.
std::string hash_model(const std::filesystem::path& path);

}  // namespace hone
