#include "compiler/import/import_model.h"

#include "compiler/import/onnx/import_graph.h"
#include "compiler/import/onnx/model_file.h"
#include "compiler/import/onnx/model_outline.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/tflite/import_graph.h"
#include "compiler/import/translate.h"
#include "support/error.h"
#include "support/files.h"
#include "support/hash.h"

namespace hone {
namespace {

template <typename Result>
Result with_model(const std::filesystem::path& path,
                  const std::function<Result(const onnx_import::Model&)>& of_onnx,
                  const std::function<Result(const std::string&)>& of_tflite) {
  std::optional<std::string> outline = onnx_import::read_model_outline(path);
  std::string bytes = outline ? std::move(*outline) : onnx_import::read_model_bytes(path);
  try {
    return tflite_import::is_tflite(bytes) ? of_tflite(bytes)
                                           : of_onnx(onnx_import::parse_model(std::move(bytes), path));
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace

Graph import_model(const std::filesystem::path& path, const ModelOptions& options) {
  canonical_json(options);  // Refuses bad options before the file is read.
  return with_model<Graph>(
      path,
      [&](const onnx_import::Model& model) {
        return onnx_import::import_graph(model, options, path.string());
      },
      [&](const std::string& bytes) { return tflite_import::import_graph(bytes, options, path.string()); });
}

ModelDescription describe_model(const std::filesystem::path& path, const std::string& signature) {
  return with_model<ModelDescription>(path, onnx_import::describe, [&](const std::string& bytes) {
    return tflite_import::describe(bytes, signature);
  });
}

ModelOptions mend_options(const std::filesystem::path& path, const ModelOptions& options) {
  const auto mended_by = [&](const std::function<Graph()>& import_graph) {
    try {
      import_graph();
      return options;
    } catch (const NeedsFlags& refusal) {
      return refusal.mended();
    }
  };
  return with_model<ModelOptions>(
      path,
      [&](const onnx_import::Model& model) {
        return mended_by([&] { return onnx_import::import_graph(model, options, path.string()); });
      },
      [&](const std::string& bytes) {
        return mended_by([&] { return tflite_import::import_graph(bytes, options, path.string()); });
      });
}

std::vector<std::filesystem::path> external_files(const std::filesystem::path& path) {
  using Paths = std::vector<std::filesystem::path>;
  return with_model<Paths>(
      path,
      [](const onnx_import::Model& model) {
        return Paths(model.external_files.begin(), model.external_files.end());
      },
      [](const std::string& /*bytes*/) { return Paths(); });
}

std::vector<std::string> supported_operators(bool of_tflite) {
  if (of_tflite) return tflite_import::supported_operators();
  std::vector<std::string> names;
  for (const auto& entry : onnx_import::operator_table()) names.push_back(entry.first);
  return names;
}

std::string hash_model(const std::filesystem::path& path) {
  const std::vector<std::filesystem::path> others = external_files(path);
  Sha256 hash;
  hash.add_file(path);
  for (const std::filesystem::path& file : others) hash.add_file(path.parent_path() / file);
  return hash.finish();
}

}  // namespace hone
