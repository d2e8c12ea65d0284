// Any bytes are a model or bad input, never a crash or an internal error.
#include <cstdio>
#include <cstdlib>

#include "compiler/import/onnx/import_graph.h"
#include "compiler/import/tflite/import_graph.h"
#include "compiler/passes/pipeline.h"
#include "compiler/tasks/program.h"
#include "support/error.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    const std::string bytes(data, size);
    hone::Graph graph = hone::tflite_import::is_tflite(bytes)
                            ? hone::tflite_import::import_graph(bytes, {})
                            : hone::onnx_import::import_graph(
                                  hone::onnx_import::parse_model(bytes, "no-such-folder/model.onnx"), {});
    hone::partition(hone::optimize(std::move(graph)), hone::parse_target("x86-64-v3"));
  } catch (const hone::Error& error) {
    if (error.fault() == hone::Fault::bad_input) return 0;
    std::fprintf(stderr, "%s\n", error.what());
    std::abort();
  }
  return 0;
}
