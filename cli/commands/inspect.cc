

#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "compiler/import/import_model.h"
#include "support/text.h"

namespace hone::cli {
namespace {

struct Flags {
  ModelFlags model;
  bool suggest = false;
  bool json = false;
};

JsonText shape_as_json(const std::optional<DeclaredShape>& shape) {
  if (!shape) return to_json(Cell());
  std::vector<Cell> extents;
  for (const DeclaredExtent& extent : *shape)
    extents.push_back(extent.value >= 0 ? extent.value : or_null(extent.name));
  return to_json(extents);
}

JsonText ports_as_json(const std::vector<ModelDescription::Port>& ports) {
  Table table{{"name", "dtype", "shape", "format"}, {}};
  for (const auto& [name, type, shape, format] : ports)
    table.rows.push_back({name, or_null(type), shape_as_json(shape), or_null(format)});
  return to_json(table);
}

JsonText texts_as_json(const std::map<std::string, std::string>& texts) {
  return to_json(Record(texts.begin(), texts.end()));
}

void suggest(const Flags& flags) {
  const ModelOptions mended = mend_options(flags.model.path, flags.model.options);
  if (!flags.json) return print_line("hone tune " + shell_word(flags.model.path) + to_flags(mended));
  Table dims{{"name", "min", "max", "step"}, {}};
  for (const auto& [name, binding] : parse_dims(mended.dims))
    dims.rows.push_back({name, binding.min, binding.max, binding.step});
  print_json(
      Record{{"dims", to_json(dims)}, {"max_extent", mended.max_extent ? Cell(*mended.max_extent) : Cell()}});
}

void inspect(const Flags& flags) {
  if (flags.suggest) return suggest(flags);
  const ModelDescription model = describe_model(flags.model.path, flags.model.options.signature);
  if (flags.json) {
    std::vector<Cell> files;
    for (const std::filesystem::path& file : external_files(flags.model.path))
      files.emplace_back(file.string());
    return print_json(Record{
        {"inputs", ports_as_json(model.inputs)},
        {"outputs", ports_as_json(model.outputs)},
        {"properties", texts_as_json(model.properties)},
        {"metadata", texts_as_json(model.metadata)},
        {"external_files", to_json(files)},
        {"unsupported", to_json(std::vector<Cell>(model.unsupported.begin(), model.unsupported.end()))}});
  }
  Table table{{"port", "name", "dtype", "shape"}, {}};
  for (const auto& [kind, ports] : {std::pair("input", &model.inputs), std::pair("output", &model.outputs)}) {
    for (const auto& [name, type, shape, format] : *ports)
      table.rows.push_back({kind, name, format.empty() ? type : format, shape_as_json(shape).text});
  }
  print_table(table, false);
  if (!model.unsupported.empty())
    print_line("not supported: " + list_in_words({model.unsupported.begin(), model.unsupported.end()}));
}

}  // namespace

void add_inspect(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command =
      program.add_command("inspect", "List a model's inputs and outputs, as its file declares them",
                          "hone inspect resnet50.onnx");
  flags->model.add_to(command);
  command.add_flag("--suggest", "Print the flags instead, with the sizes that the model needs and takes",
                   flags->suggest);
  command.add_json_flag(flags->json);
  command.on_run([flags] { inspect(*flags); });
}

}  // namespace hone::cli
