// Every path of up to four steps, in which each result is read only by the next step, is offered as one fused
// kernel if its definitions can run in row tiles (row_tiles.h) and that could pay. So a matmul, a softmax and
// a matmul are offered as fused(1,2), fused(2,3) and fused(1,2,3).
//
// The untuned plan takes only the fusions that `sure_saving` is sure of, and among those the ones that keep
// the most bytes in the cache. The others must win a measurement.
#include <algorithm>
#include <map>

#include "compiler/tasks/row_tiles.h"
#include "compiler/tasks/step_passes.h"

namespace hone {
namespace {

constexpr size_t kMostStages = 4;

// A smaller tensor stays near the first-level cache without fusion.
constexpr int64_t kLeastPassedBytes = int64_t{64} << 10;
// Each row tile reads all the weights again. Fusion can pay only if the weights are at most this many times
// the size of the intermediate tensors.
constexpr int64_t kMostWeightsPerPassed = 8;

// Thresholds for fusing without a measurement. A smaller intermediate image stays in L2 without fusion.
// Larger weights do not stay in L2 from one row tile to the next. The limits on weights are for a GEMM in
// general, for a convolution with a sliding window, and for one that runs row by row before such a window.
constexpr int64_t kSureImageBytes = int64_t{512} << 10;
constexpr int64_t kSureWeightBytes = int64_t{1} << 20;
constexpr int64_t kSureSlidingWeightBytes = int64_t{64} << 10;
constexpr int64_t kSureRowWeightBytes = int64_t{256} << 10;
// Attention always pays, because its heads then stay on one thread.
constexpr double kSavingOfAttention = 1e12;

bool is_gemm(const Task& task) { return task.kind == Kind::matmul || task.kind == Kind::conv; }

int64_t weight_bytes(const Task& stage) {
  return is_gemm(stage) && stage.inputs[1].constant ? most_bytes(stage.inputs[1].type) : 0;
}

bool is_attention(const std::vector<Task>& stages) {
  const auto multiplies_results = [](const Task& stage) {
    return stage.kind == Kind::matmul && !stage.inputs[0].constant && !stage.inputs[1].constant;
  };
  return stages.size() > 2 && multiplies_results(stages[0]) && stages[1].kind == Kind::softmax &&
         multiplies_results(stages.back()) && (stages.size() == 3 || stages[2].kind == Kind::elementwise);
}

// Whether the stages alternate between GEMMs with small constant weights and other kernels, on a large image.
// The GEMMs' arithmetic then hides the other kernels' memory traffic.
bool hides_traffic(const std::vector<Task>& stages) {
  bool passes_much = false;
  for (size_t k = 0; k < stages.size(); ++k) {
    const Task& stage = stages[k];
    if (is_gemm(stage)) {
      const auto* conv = std::get_if<op::Conv>(&stage.anchor);
      if (!stage.inputs[1].constant ||
          weight_bytes(stage) > (slides(stage)                 ? kSureSlidingWeightBytes
                                 : k < window_stage_of(stages) ? kSureRowWeightBytes
                                                               : kSureWeightBytes) ||
          (conv != nullptr && (conv->groups > 1 || is_winograd_shaped(*conv, stage.inputs[1].type))))
        return false;
    }
    if (k == 0) continue;
    // The stages before a sliding window run row by row, which pays only for a single convolution.
    if (is_gemm(stage) == is_gemm(stages[k - 1]) || (slides(stage) && (k > 1 || is_gemm(stage))))
      return false;
    const TensorType& passed = stage.inputs[0].type;
    const Shape image(passed.shape.begin() + (passed.shape.size() > 2 ? 1 : 0), passed.shape.end());
    passes_much =
        passes_much || (static_extents(image) && most_bytes({passed.dtype, image}) >= kSureImageBytes);
  }
  return passes_much && stages.size() <= 3;
}

int64_t passed_bytes(const std::vector<Task>& stages) {
  int64_t bytes = 0;
  for (const Task& stage : std::span(stages).first(stages.size() - 1)) bytes += most_bytes(stage.output.type);
  return bytes;
}

double sure_saving(const std::vector<Task>& stages) {
  const auto are_all = [&](bool (*has)(const Task&)) {
    return std::ranges::all_of(stages, [&](const Task& stage) { return stage.fed_input <= 0 && has(stage); });
  };
  const auto is_plain = [](const Task& stage) {
    return stage.output.type.dtype == DType::float32 && arithmetic_of(stage.anchor) == op::Arithmetic::plain;
  };
  const auto is_of_floats = [](const Task& stage) {
    const DType dtype = stage.inputs[0].type.dtype;
    return dtype == DType::float32 || dtype == DType::bfloat16 || narrow_type_of(arithmetic_of(stage.anchor));
  };
  if (is_attention(stages) && are_all(is_of_floats)) return kSavingOfAttention;
  return are_all(is_plain) && hides_traffic(stages) ? static_cast<double>(passed_bytes(stages)) : 0;
}

// Whether a fused kernel can be compared with its reference. Where a model's own operator rounds a float sum
// to an integer, the order of summation decides some roundings, and the later stages can magnify those
// differences without bound, even in a correct kernel.
bool can_be_checked(const std::vector<Task>& stages) {
  const auto is_smooth = [](const Task& stage) {
    return is_float(stage.output.type.dtype) || is_code(stage.definition.result().body);
  };
  const auto is_exact = [](const Task& stage) {
    return std::ranges::none_of(stage.definition.stages,
                                [](const Stage& it) { return is_float(it.type.dtype); });
  };
  return std::ranges::all_of(stages, is_smooth) || std::all_of(stages.begin(), stages.end() - 1, is_exact);
}

bool could_pay(const std::vector<Task>& stages) {
  int64_t weights = 0;
  for (const Task& stage : stages) {
    if (&stage != &stages.back() && most_bytes(stage.output.type) < kLeastPassedBytes) return false;
    weights += weight_bytes(stage);
  }
  return weights <= kMostWeightsPerPassed * passed_bytes(stages);
}

// A fused kernel's kind is attention, or else the first kind in this list that one of its stages has.
Kind kind_of_fusion(const std::vector<Task>& stages) {
  if (is_attention(stages)) return Kind::attention;
  for (const Kind kind : {Kind::depthwise, Kind::conv, Kind::layer_norm, Kind::softmax, Kind::matmul}) {
    if (std::ranges::count(stages, kind, &Task::kind) > 0) return kind;
  }
  return stages[0].kind;
}

class Fuser {
 public:
  explicit Fuser(Program& program) : program_(program) {}

  void run() {
    std::map<int64_t, Edge> edges;
    for (const Edge& edge : find_edges(program_)) {
      if (!reads_tied_table(program_.steps[edge.from]) && !reads_tied_table(program_.steps[edge.to]))
        edges[edge.from] = edge;
    }
    for (const auto& start : edges) {
      std::vector<Edge> path{{.to = start.first, .input = -1}};
      while (path.size() < kMostStages && edges.contains(path.back().to)) {
        path.push_back(edges.at(path.back().to));
        if (const std::optional<Fusion>& fusion = fusion_of(path)) offer(path, *fusion);
      }
    }
  }

 private:
  struct Fusion {
    int64_t task = 0;
    double saving = 0;
  };

  // Whether the step gathers from an embedding table that is also a matmul's weights. Only an unfused gather
  // can read the table in the matmul's packed layout.
  bool reads_tied_table(const Step& step) const {
    if (program_.tasks[step.task].kind != Kind::gather || !program_.tasks[step.task].inputs[0].constant)
      return false;
    return std::ranges::any_of(program_.steps, [&](const Step& other) {
      return program_.tasks[other.task].kind == Kind::matmul &&
             std::ranges::count(other.arguments, step.arguments[0].buffer, &Argument::buffer) > 0;
    });
  }

  // The fused task for a path, if it is worth offering. Paths of equal tasks share one cached answer.
  const std::optional<Fusion>& fusion_of(const std::vector<Edge>& path) {
    std::vector<int64_t> signature;
    for (const Edge& edge : path)
      signature.insert(signature.end(), {program_.steps[edge.to].task, edge.input});
    const auto [known, is_new] = fusions_.try_emplace(signature);
    if (!is_new) return known->second;
    std::vector<Task> stages;
    for (const Edge& edge : path)
      stages.emplace_back(program_.tasks[program_.steps[edge.to].task]).fed_input = edge.input;
    if (!can_be_checked(stages) || !can_run_in_row_tiles(stages)) return known->second;
    const double saving = sure_saving(stages);
    if (saving > 0 || could_pay(stages)) {
      known->second = {std::ssize(program_.tasks), saving};
      const Kind kind = kind_of_fusion(stages);
      program_.tasks.push_back(fuse_tasks(kind, std::move(stages)));
    }
    return known->second;
  }

  void offer(const std::vector<Edge>& path, const Fusion& fusion) {
    Offer offered{.name = "fused", .sure_saving = fusion.saving};
    Step& fused = offered.steps.emplace_back(Step{.task = fusion.task});
    for (const Edge& edge : path) {
      offered.replaces.push_back(edge.to);
      const Step& step = program_.steps[edge.to];
      for (int64_t input = 0; input + 1 < std::ssize(step.arguments); ++input) {
        if (input != edge.input) fused.arguments.push_back(step.arguments[input]);
      }
      fused.nodes.insert(fused.nodes.end(), step.nodes.begin(), step.nodes.end());
      fused.faults.insert(fused.faults.end(), step.faults.begin(), step.faults.end());
    }
    fused.arguments.push_back(program_.steps[path.back().to].arguments.back());
    program_.offers.push_back(std::move(offered));
  }

  Program& program_;
  std::map<std::vector<int64_t>, std::optional<Fusion>> fusions_;
};

}  // namespace

void offer_fusions(Program& program) { Fuser(program).run(); }

}  // namespace hone
