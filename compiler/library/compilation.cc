#include "compiler/library/compilation.h"

#include <algorithm>
#include <span>

#include "compiler/codegen/compile_unit.h"
#include "compiler/codegen/link.h"
#include "compiler/import/import_model.h"
#include "compiler/library/kernel_table.h"
#include "compiler/library/manifest.h"
#include "compiler/library/model_unit.h"
#include "compiler/library/package.h"
#include "compiler/library/trial_objects.h"
#include "compiler/passes/pipeline.h"
#include "compiler/schedules/traits.h"
#include "compiler/tasks/sizes.h"
#include "support/error.h"
#include "support/files.h"

namespace hone {
namespace {

int64_t bytes_of(const Task& task, const Operand& operand) {
  const Shape& shape = operand.type.shape;
  return std::min(task.typical(element_count(shape)), task.typical(span_of(operand.layout, shape))) *
         size_of(operand.type.dtype);
}

std::vector<TaskSummary> summarize(const Program& program, const Machine& machine) {
  const std::vector<double> weights = weigh_tasks(program);
  std::vector<TaskSummary> summaries;
  for (const Task& task : program.tasks) {
    int64_t bytes = bytes_of(task, task.output);
    for (const Operand& input : task.inputs) bytes += bytes_of(task, input);
    summaries.push_back({.key = task.key,
                         .kind = to_string(task.kind),
                         .shape = describe_shape(task) + describe_size(task),
                         .layout = describe_layout(task),
                         .weight = weights[summaries.size()],
                         .flop = flop_of(task),
                         .bytes = bytes,
                         .space = space_of(task, machine),
                         .default_schedule = default_schedule(task, machine),
                         .traits = traits_of(task),
                         .least_flop = least_flop_of(task)});
  }
  for (const Step& step : program.steps) {
    for (TaskSummary& summary : std::span(summaries).subspan(step.task, step.variants)) {
      summary.nodes.insert(summary.nodes.end(), step.nodes.begin(), step.nodes.end());
      ++summary.count;
    }
  }
  return summaries;
}

op::Arithmetic arithmetic_on(const Target& target, const std::string& precision) {
  const op::Arithmetic arithmetic = arithmetic_for(precision);
  const auto require = [&](op::Arithmetic wanted, bool has, const char* need) {
    if (arithmetic == wanted && !has)
      throw bad_input("--precision " + precision + " needs " + need + ", and this is " + target.name);
  };
  require(op::Arithmetic::bfloat16, target.has_bf16_dot, "a target with bf16, such as x86-64-v4+bf16");
  require(op::Arithmetic::float16, target.is_gpu(), "a GPU, such as cuda-sm80");
  require(op::Arithmetic::tf32, target.capability >= 80, "cuda-sm80 or later");
  return arithmetic;
}

Program load_program(const std::filesystem::path& model, const ModelOptions& options, const Target& target) {
  const op::Arithmetic products = arithmetic_on(target, options.precision);
  Program program = partition(optimize(import_model(model, options), products), target);
  program.precision = options.precision;
  if (options.no_winograd) std::ranges::transform(program.tasks, program.tasks.begin(), with_plain_sums);
  std::map<std::string, Size> named;
  for (const auto& [name, binding] : parse_dims(options.dims)) {
    if (!binding.tuned_at.empty()) named[name] = binding.tuned_at;
  }
  const std::vector<Size> sizes = choose_sizes(program.dims, named);
  return tune_at(std::move(program), sizes);
}

Error no_such_task(const std::string& key) {
  return bad_input("the model has no task " + key + "; `hone tasks` lists them");
}

const Task& task_named(const Program& program, const std::string& key) {
  const auto task = std::ranges::find(program.tasks, key, &Task::key);
  if (task == program.tasks.end()) throw no_such_task(key);
  return *task;
}

// A schedule from a larger GPU may not fit this one.
Plan with_defaults(Plan plan, const Program& program, const Machine& machine) {
  for (const Task& task : program.tasks) {
    const auto entry = plan.find(task.key);
    if (entry == plan.end() ||
        (machine.target.is_gpu() && !fits(lower(task, machine, entry->second.schedule), machine.target)))
      plan[task.key] = {default_schedule(task, machine), "default"};
  }
  return plan;
}

std::string compile_model(const Program& program, const Machine& machine, const Plan& plan,
                          const LibraryInfo& info, Weights& weights) {
  const std::set<std::string> androids{"android", "c", "cdsprpc", "dl", "log", "m", "z"};
  if ((machine.target.is_android() || machine.target.is_hexagon()) && androids.contains(info.name))
    throw bad_input("lib" + info.name + ".so is one of Android's own libraries; choose another --name");
  return codegen::compile_unit(make_model_unit(program, machine, plan, info, weights),
                               host_of(machine.target));
}

}  // namespace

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
                         const Machine& machine)
    : Compilation(load_program(model, options, machine.target), machine) {}

Compilation::Compilation(Program program, Machine machine)
    : program_(std::make_shared<Program>(std::move(program))),
      machine_(std::move(machine)),
      tasks_(summarize(*program_, machine_)) {}

std::string Compilation::build_workload(const std::string& task_key) const {
  return make_task_workload(*program_, task_named(*program_, task_key), machine_.target);
}

std::string Compilation::build_candidate(const std::string& task_key, const Schedule& schedule) const {
  const Task& task = task_named(*program_, task_key);
  const Kernel kernel = lower(task, machine_, schedule);
  if (!fits(kernel, machine_.target)) return {};
  return make_candidate(kernel, machine_.target,
                        machine_.target.is_gpu() && schedule != default_schedule(task, machine_));
}

std::string Compilation::build_model_workload() const {
  return make_model_workload(*program_, machine_.target);
}

void Compilation::write_library(const Plan& plan, const LibraryInfo& info,
                                const std::filesystem::path& folder) const {
  const Plan whole = with_defaults(plan, *program_, machine_);
  Weights weights;
  std::string object = compile_model(*program_, machine_, whole, info, weights);
  const bool for_dsp = machine_.target.is_hexagon();
  std::vector<FilePlace> places{codegen::write_shared_object(object, host_of(machine_.target),
                                                             folder / kernels_file(info.name, for_dsp))};
  if (for_dsp) {
    const Target android = parse_target("aarch64-android");
    object = codegen::compile_unit(make_stub_unit(*program_, machine_, whole, info), android);
    codegen::write_shared_object(object, android, folder / ("lib" + info.name + ".so"));
  }
  const FilePlace archived =
      codegen::write_archive(object, info.name + ".o", folder / ("lib" + info.name + ".a"));
  if (!for_dsp) places.push_back(archived);
  weights.write(places);
  write_file(folder / (info.name + ".json"), make_manifest(*program_, machine_, whole, info));
  for (const auto& [name, text] : package_files(*program_, info.name, machine_.target))
    write_file(folder / name, text);
}

void Compilation::write_shared_library(const Plan& plan, const LibraryInfo& info,
                                       const std::filesystem::path& file) const {
  Weights weights;
  const std::string object =
      compile_model(*program_, machine_, with_defaults(plan, *program_, machine_), info, weights);
  weights.write({codegen::write_shared_object(object, host_of(machine_.target), file)});
}

std::map<std::string, std::string> Compilation::outline(const Plan& plan) const {
  constexpr size_t kMostBytes = 4000;
  std::map<std::string, std::string> outlines;
  const Plan whole = with_defaults(plan, *program_, machine_);
  for (const Task& task : program_->tasks) {
    std::string& text = outlines[task.key];
    const Kernel kernel = lower(task, machine_, whole.at(task.key).schedule);
    for (size_t phase = 0; phase < kernel.phases.size(); ++phase)
      text += (kernel.phases.size() > 1 ? "# phase " + std::to_string(phase) + "\n" : "") +
              outline_of(kernel.phases[phase]);
    if (text.size() > kMostBytes) text = text.substr(0, text.rfind('\n', kMostBytes)) + "\n...\n";
  }
  return outlines;
}

std::string Compilation::list(const Plan& plan, Listing listing, const std::string& task_key) const {
  const Plan whole = with_defaults(plan, *program_, machine_);
  std::string text;
  codegen::Unit unit;
  std::vector<Task> tasks = program_->tasks;
  std::erase_if(tasks, [&](const Task& task) { return !task.key.starts_with(task_key); });
  if (tasks.empty() && !task_key.empty()) throw no_such_task(task_key);
  for (const Task& task : tasks) {
    const PlanEntry& entry = whole.at(task.key);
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
