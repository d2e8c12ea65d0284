#include "compiler/library/model_unit.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/expr/extents.h"
#include "compiler/library/arena.h"
#include "compiler/library/block_table.h"
#include "compiler/library/kernel_table.h"
#include "compiler/library/packer.h"
#include "compiler/library/tied_weights.h"
#include "compiler/tasks/sizes.h"
#include "runtime/cores.h"
#include "runtime/cpu.h"
#include "runtime/model_abi.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/text.h"

namespace hone {
namespace {

using codegen::Field;
using codegen::Symbol;

// A table of functions: first one for each output's upper-bound shape, then one for each actual shape.
Symbol add_output_shapes(codegen::Unit& unit, const Program& program) {
  std::vector<Field> functions;
  for (const ProgramPort& output : program.outputs)
    functions.emplace_back(add_values(unit, output.bound(program.found_dims)));
  for (const ProgramPort& output : program.outputs)
    functions.emplace_back(add_values(unit, output.type.shape));
  return unit.add_table("output_shapes", functions);
}

std::vector<Expr> bytes_of_ports(const Program& program) {
  std::vector<Expr> bytes;
  for (const std::vector<ProgramPort>* ports : {&program.inputs, &program.outputs}) {
    for (const ProgramPort& port : *ports)
      bytes.push_back(element_count(port.bound(program.found_dims)) * size_of(port.type.dtype));
  }
  return bytes;
}

// HoneModel::faults: a null, then a message for each step that can fail on bad input, then one for each
// data-dependent dimension.
std::vector<Field> add_fault_messages(codegen::Unit& unit, const Program& program) {
  std::vector<Field> messages{Symbol()};
  for (const Step& step : program.steps) {
    if (step.faults.empty()) continue;
    const std::string name = "fault_" + std::to_string(messages.size());
    std::string& text = unit.texts[name];
    for (const std::string& fault : step.faults) text += (text.empty() ? "bad input: " : "; or ") + fault;
    messages.emplace_back(Symbol{name});
  }
  for (const Expr& dim : program.found_dims) {
    const std::string name = "fault_" + std::to_string(messages.size());
    unit.texts[name] = fmt::format(
        "the extent '{}' depends on data, and is outside the range {}..{} that the model and --max-extent "
        "allow",
        dim->name, dim->range.min, dim->range.max);
    messages.emplace_back(Symbol{name});
  }
  return messages;
}

// The fields of a HoneContext.
std::vector<Field> context_fields(const Program& program, int64_t end) {
  if (!program.context) return std::vector<Field>(sizeof(HoneContext) / sizeof(int64_t), int64_t{0});
  const auto& [fresh, total] = *program.context;
  int64_t cache_dims = 0;
  for (const Step& step : program.steps) {
    if (program.buffers[step.arguments.back().buffer].storage != Storage::cache) continue;
    for (const Expr& dim : dimensions_in(element_count(program.tasks[step.task].output.type.shape))) {
      if (dim == fresh || dim == total) continue;
      if (dim->integer >= std::min<int64_t>(std::ssize(program.dims), 62))
        throw bad_input("--context: a cache cannot have the dimension " + dim->name);
      cache_dims |= int64_t{1} << dim->integer;
    }
  }
  return {total->range.max, fresh.as_integer() ? -1 : fresh->integer, total->integer, cache_dims, end};
}

// The fields of a HoneModel from `weights` to `has_generator`, and `context.end`.
struct Body {
  Symbol weights;
  Symbol packings;
  int64_t packing_count = 0;
  int64_t arena_bytes = 0;
  int64_t shared_bytes = 0;
  int64_t local_bytes = 0;
  Symbol steps;
  Symbol arguments;
  int64_t most_arguments = 0;
  Symbol blocks;
  int64_t state_bytes = 0;
  bool has_generator = false;
  int64_t cache_end = 0;
};

constexpr const char* kModel = "model";

void add_model(codegen::Unit& unit, const ModelVariant& model, const std::string& name, const Body& body) {
  const Program& program = model.program;
  const Machine& machine = model.machine;
  std::vector<Field> dims;
  for (const Expr& dim : program.dims)
    dims.insert(dims.end(), {dim->range.min, dim->range.max, step_of(program, dim)});
  for (const Expr& dim : program.found_dims)
    dims.insert(dims.end(), {dim->range.min, dim->range.max, int64_t{1}});
  Expr agree = boolean(true);
  for (const Relation& relation : program.relations)
    agree = agree && equal(relation.dimension, relation.value);
  unit.texts["manifest"] = model.manifest;
  const bool on_dsp = machine.target.is_hexagon();
  if (on_dsp) {
    unit.texts["skeleton"] =
        "file:///lib" + name + "_skel.so?" + name + "_skel_handle_invoke&_modver=1.0&_dom=cdsp";
  }
  const std::vector<Field> faults = add_fault_messages(unit, program);
  std::vector<Field> fields{cpu_features_of(machine.target),
                            int64_t{machine.threads},
                            Symbol{"manifest"},
                            body.weights,
                            body.packings,
                            body.packing_count,
                            body.arena_bytes,
                            body.shared_bytes,
                            body.local_bytes,
                            body.steps,
                            std::ssize(program.steps),
                            body.arguments,
                            body.most_arguments,
                            body.blocks,
                            std::ssize(program.blocks),
                            body.state_bytes,
                            int64_t{body.has_generator ? 1 : 0},
                            unit.add_table("dims", dims),
                            std::ssize(program.dims),
                            std::ssize(program.found_dims),
                            add_values(unit, {select(agree, 1, 0)}),
                            std::ssize(program.inputs),
                            std::ssize(program.outputs),
                            add_output_shapes(unit, program),
                            add_values(unit, bytes_of_ports(program)),
                            unit.add_table("faults", faults),
                            std::ssize(faults),
                            Symbol{on_dsp ? "skeleton" : ""},
                            int64_t{on_dsp ? hexagon_version(machine.target) : 0},
                            int64_t{model.is_for_little_cores ? HONE_LITTLE_CORES : HONE_BIG_CORES}};
  std::ranges::copy(context_fields(program, body.cache_end), std::back_inserter(fields));
  unit.add_table(kModel, fields);
}

void add_interface(codegen::Unit& unit, std::vector<Field> variants, const std::string& name) {
  variants.emplace_back(Symbol());
  unit.add_table("hone_variants", variants);
  for (const std::string function : {"create", "run", "profile", "output_shape", "result_shape", "rewind",
                                     "positions", "seed", "destroy", "error", "explain", "manifest"}) {
    unit.exports["model_" + function] = name + "_" + function;
  }
}

// A GPU kernel needs one driver handle for its module, and one for each phase's function.
int64_t handles_of(const Kernel& kernel) { return 1 + std::ssize(kernel.phases); }

void add_gpu_model(codegen::Unit& unit, const Program& program, const Target& target,
                   const std::vector<Kernel>& kernels, int64_t weight_bytes, const std::string& name) {
  std::vector<Field> symbols;
  for (const Task& task : program.tasks) symbols.emplace_back(Symbol{symbol_of(task)});
  int64_t handles = 0;
  int64_t block_bytes = 0;
  for (const Kernel& kernel : kernels) {
    handles += handles_of(kernel);
    for (const loop::Function& phase : kernel.phases)
      block_bytes = std::max(block_bytes, phase.grid ? phase.grid->block_bytes : 0);
  }
  std::vector<Field> ports;
  for (const Expr& bytes : bytes_of_ports(program)) ports.emplace_back(bytes->range.max);
  const int64_t capability = std::stoll(target.cpu.substr(std::string_view("sm_").size()));
  unit.add_table("hone_gpu_model",
                 {unit.add_table("gpu_kernels", symbols), std::ssize(symbols), handles, weight_bytes,
                  capability, block_bytes, unit.add_table("most_port_bytes", ports)});
  for (const std::string function : {"run_device", "finish", "use_driver"})
    unit.exports["model_" + function] = name + "_" + function;
}

// The fields of a HoneArgument. A constant consumes the next entry of `places`.
std::vector<Field> locate(const Program& program, const Argument& argument, const Arena& arena,
                          const Weights::Place*& places, codegen::Unit& unit) {
  const Buffer& buffer = program.buffers[argument.buffer];
  const auto at = [&](HoneBase base, int64_t start) {
    return std::vector<Field>{int64_t{base}, buffer.port, start + argument.byte_offset,
                              argument.shift.defined() ? add_values(unit, {argument.shift}) : Symbol()};
  };
  switch (buffer.storage) {
    case Storage::input: return at(HONE_BASE_INPUT, 0);
    case Storage::output: return at(HONE_BASE_OUTPUT, 0);
    case Storage::temporary:
    case Storage::pinned:
    case Storage::state:
    case Storage::cache:
    case Storage::generator: return at(HONE_BASE_ARENA, arena.offsets[argument.buffer]);
    case Storage::constant: break;
  }
  const Weights::Place& place = *places++;
  return at(place.is_packed_late ? HONE_BASE_PACKED : HONE_BASE_WEIGHTS, place.offset);
}

void check_reach(const Program& program, const Target& target, int64_t bytes) {
  for (const Buffer& buffer : program.buffers) bytes += buffer.storage > Storage::constant ? 0 : buffer.bytes;
  if (target.address_bytes() == 8 || bytes <= INT32_MAX) return;
  throw bad_input("the model's weights and tensors take " + format_bytes(bytes) + ", and " + target.name +
                  " reaches 2 GB; give it smaller sizes, or a target on the CPU");
}

// Lowers each task to its kernel.
std::vector<Kernel> lower_all(const ModelVariant& model) {
  const auto lower_task = [&](const Task& task) {
    return lower(task, model.machine, model.plan.schedules.at(task.key).schedule);
  };
  std::vector<Kernel> kernels;
  std::ranges::transform(model.program.tasks, std::back_inserter(kernels), lower_task);
  if (!model.machine.target.is_gpu() && !model.machine.target.is_hexagon())
    gather_from_packed_tables(model.program, kernels, lower_task);
  return kernels;
}

// The constants that the steps read, with their packings, in the order of the steps and their arguments.
std::vector<Weights::Form> constants_read(const Program& program, const std::vector<Kernel>& kernels) {
  std::vector<Weights::Form> forms;
  for (const Step& step : program.steps) {
    const auto& packings = kernels[step.task].packings;
    for (int64_t position = 0; position < std::ssize(step.arguments); ++position) {
      const Buffer& buffer = program.buffers[step.arguments[position].buffer];
      if (buffer.storage != Storage::constant) continue;
      forms.push_back({buffer.contents});
      if (packings.contains(position)) forms.back().packing = packings.at(position);
    }
  }
  return forms;
}

// A table of HonePacking.
Symbol add_packings(codegen::Unit& unit, const std::vector<Weights::LatePacking>& packings,
                    const Target& target) {
  std::vector<Field> fields;
  for (const auto& [form, source, offset] : packings) {
    const Definition& packing = form.packing.value();
    const std::string name = "pack_" + sha256(to_string(packing)).substr(0, 24);
    if (!unit.tables.contains(name + "_kernel")) {
      const Target baseline = packing_target(target.architecture);
      codegen::Unit own;
      add_kernel(own, "kernel", lower_packing(packing, baseline), baseline);
      unit.absorb(std::move(own), name + "_", baseline);
    }
    fields.insert(fields.end(), {Symbol{name + "_kernel"}, source, offset, form.bytes()});
  }
  return unit.add_table("packings", fields);
}

void add_variant(codegen::Unit& unit, const ModelVariant& model, const std::vector<Kernel>& kernels,
                 const Weights& weights, size_t variant, const std::string& name) {
  const Program& program = model.program;
  const Machine& machine = model.machine;
  int64_t shared_bytes = 0;
  int64_t local_bytes = 0;
  int64_t handles = 0;
  for (size_t task = 0; task < kernels.size(); ++task) {
    const Kernel& kernel = kernels[task];
    const Symbol symbol = add_kernel(unit, symbol_of(program.tasks[task]), kernel, machine.target, handles);
    if (machine.target.is_gpu()) add_cubin(unit, symbol, machine.target);
    handles += handles_of(kernel);
    shared_bytes = std::max(shared_bytes, kernel.shared_bytes);
    local_bytes = std::max(local_bytes, kernel.local_bytes);
  }

  const Arena arena = plan_arena(program);
  check_reach(program, machine.target, arena.bytes + shared_bytes + local_bytes * machine.threads);
  std::vector<Field> steps;
  std::vector<Field> arguments;
  int64_t most_arguments = 0;
  int64_t faults = 0;
  const Weights::Place* places = weights.places(variant).data();
  for (const Step& step : program.steps) {
    const int64_t count = std::ssize(step.arguments);
    for (const Argument& argument : step.arguments)
      std::ranges::copy(locate(program, argument, arena, places, unit), std::back_inserter(arguments));
    steps.insert(steps.end(), {Symbol{symbol_of(program.tasks[step.task])},
                               step.when.defined() ? add_values(unit, {select(step.when, 1, 0)}) : Symbol(),
                               count, step.faults.empty() ? 0 : ++faults});
    most_arguments = std::max(most_arguments, count);
  }

  add_model(unit, model, name,
            {{codegen::kWeights},
             add_packings(unit, weights.late_packings(variant), machine.target),
             std::ssize(weights.late_packings(variant)),
             arena.bytes,
             shared_bytes,
             local_bytes,
             unit.add_table("steps", steps),
             unit.add_table("arguments", arguments),
             most_arguments,
             add_blocks(unit, program, arena),
             arena.state_bytes,
             std::ranges::count(program.buffers, Storage::generator, &Buffer::storage) > 0,
             arena.lasting_bytes});
  if (machine.target.is_gpu()) add_gpu_model(unit, program, machine.target, kernels, weights.size(), name);
  if (machine.target.is_hexagon()) unit.exports["model_skel_handle_invoke"] = name + "_skel_handle_invoke";
}

}  // namespace

ModelUnit make_model_unit(std::span<const ModelVariant> variants, const std::string& name) {
  std::vector<std::vector<Kernel>> kernels;
  std::vector<std::vector<Weights::Form>> constants;
  for (const ModelVariant& model : variants)
    constants.push_back(constants_read(model.program, kernels.emplace_back(lower_all(model))));
  ModelUnit whole{
      {.runtime = variants[0].machine.target.is_gpu() ? codegen::Runtime::gpu : codegen::Runtime::session},
      Weights(constants)};
  whole.unit.weight_bytes = whole.weights.size();
  add_variant(whole.unit, variants[0], kernels[0], whole.weights, 0, name);
  std::vector<Field> models{Symbol{kModel}};
  for (size_t variant = 1; variant < variants.size(); ++variant) {
    const std::string prefix = fmt::format("variant{}_", variant);
    codegen::Unit own;
    add_variant(own, variants[variant], kernels[variant], whole.weights, variant, name);
    whole.unit.absorb(std::move(own), prefix, variants[variant].machine.target);
    models.emplace_back(Symbol{prefix + kModel});
  }
  add_interface(whole.unit, models, name);
  return whole;
}

codegen::Unit make_stub_unit(const ModelVariant& model, const std::string& name) {
  codegen::Unit unit{.runtime = codegen::Runtime::dsp_stub};
  add_model(unit, model, name, {});
  add_interface(unit, {Symbol{kModel}}, name);
  return unit;
}

}  // namespace hone
