#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/decoder_runs.h"
#include "cli/flags.h"
#include "cli/loaded_library.h"
#include "cli/output.h"
#include "compiler/eval/interpreter.h"
#include "compiler/expr/rewrite.h"
#include "compiler/import/import_model.h"
#include "compiler/passes/rewriter.h"
#include "compiler/quantize/comparison.h"
#include "support/error.h"

namespace hone::cli {
namespace {

// The interpreter is slow, so made-up inputs are small.
constexpr int64_t kMadeUpExtent = 32;
constexpr int64_t kMadeUpPrompt = 5;
constexpr int kRunsWithState = 3;

// Default tolerances, in the metric of --max-error. When results are rounded to 16 or 8 bits, the order of a
// sum flips some roundings, and those flips cascade through later layers.
constexpr double kFloat32Tolerance = 1e-4;
constexpr double kHalfTolerance = 0.02;
constexpr double kByteTolerance = 0.1;

struct Flags {
  std::string library;
  std::string model;
  std::vector<std::string> inputs;
  std::vector<std::string> expected;
  std::vector<std::string> dims;
  std::string tolerance;
  std::optional<int64_t> threads;
  bool emulate = false;
  bool json = false;
};

// Also searches the bodies of branches and loops.
bool has_node(const Graph& graph, const std::function<bool(const Node&)>& is_it) {
  return std::ranges::any_of(graph.nodes, [&](Node node) {
    return is_it(node) ||
           std::ranges::any_of(bodies_of(node.op), [&](const auto* body) { return has_node(**body, is_it); });
  });
}

double default_tolerance(const ModelOptions& options, const Graph& graph) {
  const auto has = [&](const auto& is_it) { return has_node(graph, is_it); };
  if (!options.max_error.empty()) return parse_error_budget(options.max_error);
  const auto rounds_to_bytes = [](const Node& node) {
    return is_function(node, "quantize") ||
           (node.as<op::BlockMatMul>() != nullptr && node.as<op::BlockMatMul>()->rounds_data);
  };
  if (has(rounds_to_bytes)) return kByteTolerance;
  const bool has_halves = has([](const Node& node) {
    return node.type.dtype == DType::float16 || is_function(node, "narrow_to_bfloat16");
  });
  return has_halves || options.precision != "fp32" || !options.cache_precision.empty() ? kHalfTolerance
                                                                                       : kFloat32Tolerance;
}

Graph import_for(const Flags& flags, const Manifest& manifest) {
  if (hash_model(flags.model) != manifest.model_hash)
    print_note("the library was built from another file than " + flags.model);
  Graph graph = import_model(flags.model, manifest.options);
  const auto are_alike = [&](const std::vector<Port>& ports, const std::vector<Manifest::Port>& own) {
    const auto plain = std::ranges::count(ports, Port::Role::plain, &Port::role);
    return std::ranges::equal(std::span(ports).first(plain), own, {}, &Port::name, &Manifest::Port::name);
  };
  if (!are_alike(graph.inputs, manifest.inputs) || !are_alike(graph.outputs, manifest.outputs) ||
      graph.dims.size() != manifest.dims.size())
    throw failure("the library and " + flags.model + " differ in their inputs or outputs");
  return graph;
}

Inputs choose_inputs(const Flags& flags, const Manifest& manifest, const Graph& graph) {
  std::map<std::string, int64_t> wanted = fixed_sizes(flags.dims);
  if (flags.inputs.empty()) {
    std::vector<int64_t> sizes;
    for (const Manifest::Dim& dim : manifest.dims) {
      const int64_t modest =
          std::clamp((kMadeUpExtent + dim.step - 1) / dim.step * dim.step, dim.min, dim.max);
      sizes.push_back(wanted.contains(dim.name) ? wanted.at(dim.name) : modest);
    }
    if (const std::optional<Context>& context = graph.context) {
      const Expr& fresh = context->fresh;
      if (!fresh.is(1) && !wanted.contains(fresh->name))
        sizes[fresh->integer] = std::min(kMadeUpPrompt, fresh->range.max);
      if (!manifest.context->total.empty())
        sizes[context->dimension->integer] = evaluate_extent(fresh, sizes);
    }
    for (const auto& [dim, value] : graph.relations) sizes[dim->integer] = evaluate_extent(value, sizes);
    for (size_t k = 0; k < sizes.size(); ++k) wanted.try_emplace(manifest.dims[k].name, sizes[k]);
  }
  return gather_inputs(manifest, flags.inputs, flags.expected.empty(), wanted);
}

// One output's worst error over the runs, and any mismatch in its type or shape.
struct Verdict {
  double error = 0;
  std::string mismatch;

  void add(const Tensor& expected, const Tensor& found) {
    const auto type = [](const Tensor& tensor) {
      return fmt::format("{}[{}]", name_of(tensor.dtype()), fmt::join(tensor.shape(), "x"));
    };
    if (type(expected) != type(found)) {
      mismatch = "it is " + type(found) + ", and should be " + type(expected);
      return;
    }
    quantize::Comparison comparison;
    comparison.add(expected, found);
    error = std::max(error, comparison.error());
  }
};

// The graph's initial state at these dimensions: tensors that are zero-filled or empty.
std::vector<Tensor> first_state(const Graph& graph, const Inputs& inputs) {
  std::vector<Tensor> state;
  for (const Port& port : std::span(graph.inputs).subspan(inputs.tensors.size())) {
    std::vector<int64_t> extents;
    for (const Expr& extent : graph[port.node].type.shape)
      extents.push_back(evaluate_extent(extent, inputs.dims));
    state.emplace_back(graph[port.node].type.dtype, extents);
  }
  return state;
}

// A stateful model runs several times, each run passing its state to the next. A decoder continues with
// single tokens while its KV cache has room.
void compare_with_interpreter(LoadedLibrary& library, const Graph& graph, Inputs inputs,
                              std::map<size_t, Verdict>& verdicts) {
  const Manifest& manifest = library.manifest();
  if (graph.context && earlier_positions(manifest, inputs) > 0)
    throw bad_input(
        "a decoder's first run has no earlier positions, so its mask must be as long as its tokens");
  std::vector<Tensor> state;
  for (int run = 0; run < (graph.inputs.size() > inputs.tensors.size() ? kRunsWithState : 1); ++run) {
    if (graph.context && run > 0) {
      if (library.positions() == graph.context->capacity()) break;
      inputs = next_inputs(manifest, inputs, library.positions(), 1);
      library.set_inputs({inputs.tensors, inputs.dims});
    }
    std::vector<int64_t> dims = inputs.dims;
    if (graph.context && manifest.context->total.empty())
      dims.push_back(library.positions() + new_positions(manifest, inputs));
    if (run == 0) state = first_state(graph, {inputs.tensors, dims});
    std::vector<Tensor> operands = inputs.tensors;
    operands.insert(operands.end(), state.begin(), state.end());
    std::vector<Tensor> expected;
    try {
      expected = evaluate(graph, operands, dims);
    } catch (const Error& error) {
      throw error.within(inputs.are_made_up
                             ? "made-up values do not suit the model, so give it real ones with --input"
                             : "bad input");
    }
    try {
      library.run();
    } catch (const Error& error) {
      throw failure(std::string("the library fails where the model does not: ") + error.what());
    }
    const std::vector<Tensor> found = library.outputs();
    for (size_t k = 0; k < found.size(); ++k) verdicts[k].add(expected[k], found[k]);
    for (size_t k = 0; k < state.size(); ++k) {
      if (run == 0 || graph.outputs[found.size() + k].role != Port::Role::cross_cache)
        state[k] = expected[found.size() + k];
    }
  }
}

void compare_with_files(LoadedLibrary& library, const Flags& flags, std::map<size_t, Verdict>& verdicts) {
  const std::vector<Manifest::Port>& ports = library.manifest().outputs;
  const std::map<std::string, Tensor> stored = read_tensors("--expected", "output", flags.expected, ports);
  library.run();
  const std::vector<Tensor> found = library.outputs();
  for (size_t k = 0; k < found.size(); ++k) {
    if (stored.contains(ports[k].name)) verdicts[k].add(stored.at(ports[k].name), found[k]);
  }
}

void check(const Flags& flags) {
  if (flags.model.empty() && flags.expected.empty())
    throw bad_input("give the MODEL to compare with, or --expected outputs");
  LoadedLibrary library(flags.library, static_cast<int>(flags.threads.value_or(0)), flags.emulate);
  const Manifest& manifest = library.manifest();
  const Graph graph = flags.model.empty() ? Graph() : import_for(flags, manifest);
  const double tolerance = flags.tolerance.empty() ? default_tolerance(manifest.options, graph)
                                                   : parse_percentage(flags.tolerance, "--tolerance");
  const Inputs inputs = choose_inputs(flags, manifest, graph);
  library.set_inputs({inputs.tensors, inputs.dims});
  std::map<size_t, Verdict> verdicts;
  if (flags.expected.empty()) {
    compare_with_interpreter(library, graph, inputs, verdicts);
  } else {
    compare_with_files(library, flags, verdicts);
  }

  Table table{{"output", "error", "tolerance"}, {}};
  std::string faults;
  const auto shown = [&](double share) {
    return flags.json ? Cell(share) : Cell(fmt::format("{:.2g}%", 100 * share));
  };
  for (const auto& [index, verdict] : verdicts) {
    const std::string& name = manifest.outputs[index].name;
    table.rows.push_back({name, shown(verdict.error), shown(tolerance)});
    if (verdict.mismatch.empty() && verdict.error <= tolerance) continue;
    faults +=
        fmt::format("\noutput '{}': {}", name,
                    !verdict.mismatch.empty() ? verdict.mismatch
                                              : fmt::format("its error is {:.2g}%, and the tolerance {:.2g}%",
                                                            100 * verdict.error, 100 * tolerance));
  }
  if (!faults.empty() && inputs.are_made_up)
    faults += "\nSome models magnify rounding errors on made-up inputs, so try real ones with --input.";
  if (!faults.empty() && flags.model.empty() && flags.tolerance.empty())
    faults +=
        "\nIf the model's own file is quantised or has 16-bit floats, name it too, for their wider "
        "tolerance.";
  if (!faults.empty())
    throw failure("the library and the " + std::string(flags.expected.empty() ? "model" : "stored outputs") +
                  " disagree" + faults);
  print_table(table, flags.json);
}

}  // namespace

void add_check(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.add_command("check", "Compare a library with its model, or with stored outputs",
                                        "hone check out resnet50.onnx --input image=cat.npy");
  command.add({"DIR", "FOLDER", "The library's folder", true}, flags->library);
  command.add({"MODEL", "FILE", "The ONNX or TFLite file, which hone's interpreter runs"}, flags->model);
  command.add({"--input", "NAME=FILE.npy", "An input (default: made-up values); may repeat"}, flags->inputs);
  command.add(
      {"--expected", "NAME=FILE.npy", "An output to compare with, in the interpreter's place; may repeat"},
      flags->expected);
  command.add(
      {"--dim", "NAME=V", "A dynamic dimension of made-up inputs (default: the nearest to 32); may repeat"},
      flags->dims);
  command.add(
      {"--tolerance", "0.01%", "The error that an output may have (default: by the library's precision)"},
      flags->tolerance);
  command.add({"--threads", "N", "(default: as tuned)"}, flags->threads, 1, kMaxThreads);
  command.add_flag("--emulate", "Run a library for Arm64, Hexagon or CUDA on this processor", flags->emulate);
  command.add_json_flag(flags->json);
  command.on_run([flags] { check(*flags); });
}

}  // namespace hone::cli
