#include "compiler/library/manifest.h"

#include <nlohmann/json.hpp>

#include "compiler/tasks/sizes.h"
#include "support/version.h"

namespace hone {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;

// A dimension n that has a step appears in extents as n / step * step, and is shown as just its name.
std::string name_of_extent(const Program& program, const Expr& extent) {
  for (const Expr& dim : program.dims) {
    if (extent == dim / step_of(program, dim) * step_of(program, dim)) return dim->name;
  }
  return to_string(extent);
}

Json describe(const Program& program, const ProgramPort& port) {
  Json shape = Json::array();
  for (const Expr& extent : port.type.shape) {
    const std::string given = port.dim_names.empty() ? "" : port.dim_names[shape.size()];
    shape.push_back(extent.as_integer() ? Json(extent->integer)
                                        : Json(given.empty() ? name_of_extent(program, extent) : given));
  }
  Json described{{"name", port.name}, {"dtype", name_of(port.type.dtype)}, {"shape", shape}};
  if (!port.format.empty()) described["format"] = port.format;
  if (port.bound(program.found_dims) != port.type.shape) described["depends_on_data"] = true;
  if (port.quantization) {
    described["scale"] = port.quantization->scale;
    described["zero_point"] = port.quantization->zero_point;
  }
  return described;
}

}  // namespace

std::string make_manifest(const Program& program, std::span<const Region> regions, const Machine& machine,
                          const Plan& plan, const LibraryInfo& info,
                          const std::vector<std::string>& targets) {
  Json manifest{{"format", kFormat},
                {"name", info.name},
                {"hone_version", version()},
                {"model_hash", info.model_hash},
                {"target", machine.target.name},
                {"targets", targets},
                {"device", info.device.empty() ? Json() : Json(info.device)},
                {"threads", machine.threads},
                {"precision", program.precision},
                {"options", Json::parse(program.options)}};
  for (const char* list : {"inputs", "outputs", "dims", "kernels", "steps", "regions"})
    manifest[list] = Json::array();
  for (const ProgramPort& input : program.inputs) {
    manifest["inputs"].push_back(describe(program, input));
    manifest["inputs"].back()["sample_range"] = {input.range.min, input.range.max};
  }
  for (const ProgramPort& output : program.outputs) manifest["outputs"].push_back(describe(program, output));
  for (const Expr& dim : program.dims) {
    manifest["dims"].push_back({{"name", dim->name}, {"min", dim->range.min}, {"max", dim->range.max}});
    if (const int64_t step = step_of(program, dim); step > 1) manifest["dims"].back()["step"] = step;
  }
  for (const auto& [dim, value] : program.relations)
    manifest["dims"][dim->integer]["equals"] = name_of_extent(program, value);
  if (const std::optional<Context>& context = program.context) {
    const auto name_if_given = [&](const Expr& dim) {
      return std::ranges::count(program.dims, dim) > 0 ? Json(dim->name) : Json();
    };
    manifest["context"] = {{"positions", context->capacity()},
                           {"new", name_if_given(context->fresh)},
                           {"total", name_if_given(context->dimension)}};
  }
  for (const Task& task : program.tasks) {
    const PlanEntry& entry = plan.schedules.at(task.key);
    manifest["kernels"].push_back({{"task", task.key},
                                   {"schedule", Json::parse(to_json(entry.schedule))},
                                   {"source", entry.source},
                                   {"kind", to_string(task.kind)},
                                   {"shape", describe_shape(task) + describe_size(task)},
                                   {"flop", flop_of(task)}});
  }
  for (const auto& [layer, precision] : program.layers)
    manifest["layers"].push_back({{"layer", layer}, {"precision", precision}});
  for (const Step& step : program.steps) manifest["steps"].push_back(step.task);
  for (const Region& region : regions) {
    if (!region.has_choice()) continue;
    const Cover cover = cover_in(plan.covers, region);
    manifest["regions"].push_back({{"region", region.key},
                                   {"shape", region.shape},
                                   {"count", region.count},
                                   {"cover", to_string(region, cover)},
                                   {"default", to_string(region, region.default_cover)},
                                   {"tasks", tasks_of(region, cover)}});
  }
  // A model's names need not be UTF-8.
  return manifest.dump(1, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace hone
