#include "compiler/library/compilation.h"

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>
#include <set>

#include "compiler/codegen/compile_unit.h"
#include "compiler/codegen/link.h"
#include "compiler/import/import_model.h"
#include "compiler/library/kernel_table.h"
#include "compiler/library/manifest.h"
#include "compiler/library/model_unit.h"
#include "compiler/library/package.h"
#include "compiler/library/trial_objects.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/pipeline.h"
#include "compiler/precision/lower_precision.h"
#include "compiler/schedules/traits.h"
#include "compiler/tasks/regions.h"
#include "compiler/tasks/sizes.h"
#include "compiler/tasks/task_text.h"
#include "support/error.h"
#include "support/files.h"

namespace hone {
namespace {

int64_t bytes_of(const Task& task, const Operand& operand) {
  const Shape& shape = operand.type.shape;
  return std::min(task.typical(element_count(shape)), task.typical(span_of(operand.layout, shape))) *
         size_of(operand.type.dtype);
}

TaskSummary summarize(const Task& task, const Machine& machine, const TaskUse& use = {}) {
  int64_t bytes = bytes_of(task, task.output);
  for (const Operand& input : task.inputs) bytes += bytes_of(task, input);
  TaskSummary summary{.key = task.key,
                      .kind = to_string(task.kind),
                      .shape = describe_shape(task) + describe_size(task),
                      .layout = describe_layout(task),
                      .nodes = use.nodes,
                      .count = use.count,
                      .weight = use.weight,
                      .flop = flop_of(task),
                      .bytes = bytes,
                      .space = space_of(task, machine),
                      .traits = traits_of(task, machine.target),
                      .least_flop = least_flop_of(task, machine.target)};
  summary.default_schedule = summary.space.defaults();
  return summary;
}

op::Arithmetic arithmetic_on(const Target& target, const std::string& precision) {
  const op::Arithmetic arithmetic = arithmetic_for(precision);
  const auto require = [&](op::Arithmetic wanted, bool has, const char* need) {
    if (arithmetic == wanted && !has)
      throw bad_input("--precision " + precision + " needs " + need + ", and this is " + target.name);
  };
  require(op::Arithmetic::bfloat16, target.has_bf16_dot || target.capability >= 80,
          "a target with bf16, such as x86-64-v4+bf16 or cuda-sm80");
  require(op::Arithmetic::float16, target.is_gpu() || target.has_float16_sums,
          "a GPU, or an Arm64 target with +fp16");
  require(op::Arithmetic::tf32, target.capability >= 80, "cuda-sm80 or later");
  return arithmetic;
}

Program load_program(const std::filesystem::path& model, const ModelOptions& options, const Target& target,
                     const Recipe& recipe) {
  Graph graph = load_graph(model, options, target);
  std::vector<std::pair<std::string, std::string>> precisions;
  if (!recipe.empty()) {
    const std::vector<Layer> layers = find_layers(graph);
    graph = lower_precision(graph, layers, recipe);
    for (const Layer& layer : layers)
      precisions.emplace_back(layer.name, name_of(recipe[precisions.size()].scheme));
  }
  Program program = program_of(graph, options, target);
  program.layers = std::move(precisions);
  if (lowers_any(recipe)) program.precision = "mixed";
  return program;
}

std::string candidate_of(const Task& task, const Machine& machine, const Schedule& schedule) {
  const Kernel kernel = lower(task, machine, schedule);
  if (!fits(kernel, machine.target)) return {};
  return make_candidate(kernel, machine.target,
                        machine.target.is_gpu() && schedule != default_schedule(task, machine));
}

// A plan with the program that it makes, and with a schedule for each of that program's tasks.
struct Planned {
  Planned(const Regions& regions, const Machine& machine, Plan wanted)
      : program(regions.resolve(wanted.covers)), plan(std::move(wanted)) {
    for (const Task& task : program.tasks) {
      const auto entry = plan.schedules.find(task.key);
      // A schedule from a larger GPU may not fit this one.
      if (entry == plan.schedules.end() ||
          (machine.target.is_gpu() && !fits(lower(task, machine, entry->second.schedule), machine.target)))
        plan.schedules[task.key] = {default_schedule(task, machine), "default"};
    }
  }

  Program program;
  Plan plan;
};

ModelUnit make_unit(std::span<const ModelVariant> variants, const std::string& name) {
  const std::set<std::string> androids{"android", "c", "cdsprpc", "dl", "log", "m", "z"};
  const Target& target = variants[0].machine.target;
  if ((target.is_android() || target.is_hexagon()) && androids.contains(name))
    throw bad_input("lib" + name + ".so is one of Android's own libraries; choose another --name");
  return make_model_unit(variants, name);
}

// The device key of a phone's little cores has "-little" after the chip's name.
bool names_little_cores(const std::string& device) {
  return (device + "-").find("-little-") != std::string::npos;
}

// A sort key for how demanding a target is: its vector width first, then its number of CPU features.
auto demands_of(const Target& target) {
  const auto features = static_cast<uint64_t>(cpu_features_of(target));
  return std::tuple(target.vector_bytes, std::popcount(features), features);
}

}  // namespace

Graph load_graph(const std::filesystem::path& model, const ModelOptions& options, const Target& target,
                 const Recipe& recipe) {
  const op::Arithmetic products = arithmetic_on(target, options.precision);
  if (!options.max_error.empty() && (target.is_gpu() || target.is_hexagon())) {
    throw bad_input("--max-error needs a processor's target, and this is " + target.name + "; use " +
                    (target.is_gpu() ? "--precision or " : "") + "`hone quantize --max-error`");
  }
  Graph graph = optimize(import_model(model, options), target.is_gpu());
  if ((target.is_gpu() || target.is_hexagon()) && widen_block_weights(graph)) remove_dead_nodes(graph);
  if (options.cache_precision == "fp16") narrow_caches(graph);
  const bool is_as_stored = products == op::Arithmetic::plain && options.max_error.empty();
  if (graph.context && is_as_stored && !target.is_gpu() && !target.is_hexagon()) narrow_exact_weights(graph);
  if (products == op::Arithmetic::plain && recipe.empty()) return graph;
  if (target.is_gpu()) return with_tensor_cores(std::move(graph), products);
  const std::vector<Layer> layers = find_layers(graph);
  const Scheme scheme = products == op::Arithmetic::bfloat16 ? Scheme::bf16 : Scheme::fp16;
  return lower_precision(graph, layers,
                         recipe.empty() ? recipe_by_rule(graph, layers, scheme, target) : recipe);
}

Program program_of(const Graph& graph, const ModelOptions& options, const Target& target) {
  Program program = partition(graph, target);
  program.precision = options.precision;
  program.options = canonical_json(options);
  if (options.no_winograd) std::ranges::transform(program.tasks, program.tasks.begin(), with_plain_sums);
  std::map<std::string, Size> named;
  for (const auto& [name, binding] : parse_dims(options.dims)) {
    if (!binding.tuned_at.empty()) named[name] = binding.tuned_at;
  }
  for (const Relation& relation : program.relations)
    named[relation.dimension->name] = {0};  // A placeholder: `tune_at` computes the value.
  if (program.context) name_sizes_of_context(*program.context, named);
  const std::vector<Size> sizes = choose_sizes(program.dims, named);
  return tune_at(std::move(program), sizes);
}

std::vector<std::string> library_files(const std::string& name, bool for_dsp) {
  std::vector files{"lib" + name + ".so", "lib" + name + ".a", name + ".h",   name + "Config.cmake",
                    name + ".pc",         name + ".py",        name + ".json"};
  if (for_dsp) files.insert(files.begin(), kernels_file(name, true));
  return files;
}

std::string kernels_file(const std::string& name, bool for_dsp) {
  return "lib" + name + (for_dsp ? "_skel.so" : ".so");
}

Compilation::Compilation(const std::filesystem::path& model, const ModelOptions& options,
                         const Machine& machine, const Recipe& recipe)
    : Compilation(load_program(model, options, machine.target, recipe), machine) {}

Compilation::Compilation(Program program, Machine machine)
    : regions_(std::make_shared<Regions>(std::move(program))), machine_(std::move(machine)) {
  std::map<std::string, TaskUse> uses;
  for (const TaskUse& use : task_uses(regions(), {})) uses[use.task] = use;
  for (const Task& task : regions_->resolve({}).tasks)
    tasks_.push_back(summarize(task, machine_, uses.at(task.key)));
}

std::vector<TaskSummary> Compilation::all_tasks() const {
  std::vector<TaskSummary> all = tasks_;
  std::set<std::string> known;
  for (const TaskSummary& task : tasks_) known.insert(task.key);
  for (const Task& task : regions_->tasks()) {
    if (!known.contains(task.key)) all.push_back(summarize(task, machine_));
  }
  return all;
}

TaskSummary Compilation::task(const std::string& key) const {
  const auto known = std::ranges::find(tasks_, key, &TaskSummary::key);
  return known != tasks_.end() ? *known : summarize(regions_->task(key), machine_);
}

const std::vector<Region>& Compilation::regions() const { return regions_->all(); }

std::string Compilation::build_workload(const std::string& task_key) const {
  return make_task_workload(regions_->source(), regions_->task(task_key), machine_.target);
}

std::string Compilation::build_candidate(const std::string& task_key, const Schedule& schedule) const {
  return candidate_of(regions_->task(task_key), machine_, schedule);
}

std::string Compilation::text_of(const std::string& task_key) const {
  return write_task(regions_->task(task_key));
}

std::string build_candidate_from_text(const std::string& task_text, const Machine& machine,
                                      const Schedule& schedule) {
  return candidate_of(read_task(task_text), machine, schedule);
}

std::string Compilation::workload_size() const {
  const Program& program = regions_->source();
  const Size size = size_of_model_workload(program);
  nlohmann::ordered_json sizes;
  for (const Expr& dim : program.dims) sizes[dim->name] = size[dim->integer];
  return sizes.empty() ? "" : sizes.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string Compilation::build_model_workload(double least_noise) const {
  return make_model_workload(regions_->source(), machine_.target, least_noise);
}

void Compilation::write_library(const Plan& plan, const LibraryInfo& info,
                                const std::filesystem::path& folder) const {
  write_library({{this, plan, info}}, folder);
}

void Compilation::write_library(std::vector<Variant> variants, const std::filesystem::path& folder) {
  std::ranges::sort(variants, std::greater(),
                    [](const Variant& variant) { return demands_of(variant.compilation->machine_.target); });
  std::vector<std::string> targets;
  targets.reserve(variants.size());
  for (const Variant& variant : variants) targets.push_back(variant.compilation->machine_.target.name);
  std::vector<ModelVariant> models;
  for (const auto& [compilation, plan, info] : variants) {
    const Machine& machine = compilation->machine_;
    auto [program, whole] = Planned(*compilation->regions_, machine, plan);
    std::string manifest = make_manifest(program, compilation->regions(), machine, whole, info, targets);
    models.push_back({std::move(program), std::move(whole), machine, std::move(manifest),
                      names_little_cores(info.device)});
  }

  const std::string& name = variants[0].info.name;
  const Target& target = models[0].machine.target;
  const auto [unit, weights] = make_unit(models, name);
  std::string object = codegen::compile_unit(unit, host_of(target));
  const bool for_dsp = target.is_hexagon();
  std::vector<FilePlace> places{
      codegen::write_shared_object(object, host_of(target), folder / kernels_file(name, for_dsp))};
  if (for_dsp) {
    const Target android = parse_target("aarch64-android");
    object = codegen::compile_unit(make_stub_unit(models[0], name), android);
    codegen::write_shared_object(object, android, folder / ("lib" + name + ".so"));
  }
  const FilePlace archived = codegen::write_archive(object, name + ".o", folder / ("lib" + name + ".a"));
  if (!for_dsp) places.push_back(archived);
  weights.write(places);
  write_file(folder / (name + ".json"), models.back().manifest);
  for (const auto& [file, text] : package_files(models.back().program, name, target))
    write_file(folder / file, text);
}

void Compilation::write_shared_library(const Plan& plan, const LibraryInfo& info,
                                       const std::filesystem::path& file, bool for_timing) const {
  auto [program, whole] = Planned(*regions_, machine_, plan);
  if (for_timing) program = with_typical_extents(std::move(program));
  std::string manifest = make_manifest(program, regions(), machine_, whole, info, {machine_.target.name});
  const ModelVariant model{std::move(program), std::move(whole), machine_, std::move(manifest),
                           names_little_cores(info.device)};
  const auto [unit, weights] = make_unit({&model, 1}, info.name);
  const Target host = host_of(machine_.target);
  weights.write({codegen::write_shared_object(codegen::compile_unit(unit, host), host, file)});
}

std::vector<std::string> Compilation::workload_steps(const Plan& plan) const {
  const Program program = regions_->resolve(plan.covers);
  std::vector<std::string> keys;
  for (const Step& step : program.steps)
    keys.push_back(runs_at(step, program.sizes.back()) ? program.tasks[step.task].key : "");
  return keys;
}

std::map<std::string, std::string> Compilation::outline(const Plan& plan) const {
  constexpr size_t kMostBytes = 4000;
  std::map<std::string, std::string> outlines;
  const auto [program, whole] = Planned(*regions_, machine_, plan);
  for (const Task& task : program.tasks) {
    std::string& text = outlines[task.key];
    const Kernel kernel = lower(task, machine_, whole.schedules.at(task.key).schedule);
    for (size_t phase = 0; phase < kernel.phases.size(); ++phase)
      text += (kernel.phases.size() > 1 ? "# phase " + std::to_string(phase) + "\n" : "") +
              outline_of(kernel.phases[phase]);
    if (text.size() > kMostBytes) text = text.substr(0, text.rfind('\n', kMostBytes)) + "\n...\n";
  }
  return outlines;
}

std::string Compilation::list(const Plan& plan, Listing listing, const std::string& task_key) const {
  const auto [program, whole] = Planned(*regions_, machine_, plan);
  std::string text;
  codegen::Unit unit;
  std::vector<Task> tasks = program.tasks;
  const auto is_wanted = [&](const Task& task) { return task.key.starts_with(task_key); };
  std::erase_if(tasks, std::not_fn(is_wanted));
  if (tasks.empty()) std::ranges::copy_if(regions_->tasks(), std::back_inserter(tasks), is_wanted);
  if (tasks.empty() && !task_key.empty()) tasks = {regions_->task(task_key)};
  for (const Task& task : tasks) {
    const auto planned = whole.schedules.find(task.key);
    const PlanEntry entry = planned != whole.schedules.end()
                                ? planned->second
                                : PlanEntry{default_schedule(task, machine_), "default"};
    const Kernel kernel = lower(task, machine_, entry.schedule);
    text += listing == Listing::llvm_ir                                ? "; "
            : listing == Listing::assembly && machine_.target.is_gpu() ? "// "
                                                                       : "# ";
    text += task.key + ": " + describe_shape(task) + describe_size(task) + ", " + entry.source + " " +
            to_json(entry.schedule) + "\n";
    add_entries(unit, symbol_of(task), kernel);
    for (size_t phase = 0; listing == Listing::loops && phase < kernel.phases.size(); ++phase) {
      text += "# phase " + std::to_string(phase) + "\n" + to_string(kernel.phases[phase]) + "\n";
    }
  }
  if (listing == Listing::loops) return text;
  return text + codegen::compile_unit(
                    unit, machine_.target,
                    listing == Listing::llvm_ir ? codegen::Form::llvm_ir : codegen::Form::assembly);
}

}  // namespace hone
