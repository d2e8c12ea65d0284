#include "db/lines.h"

namespace hone::db {

std::span<const LineType> line_types() {
  using enum Form;
  constexpr bool kOrNull = true;
  static const std::vector<LineType> kTypes{
      {"device",
       "devices",
       {{"key", word},
        {"description"},
        {"target", target},
        {"cores", integer},
        {"features"},
        {"caches"},
        {"accelerator"},
        {"unit", word, false, "ns"}}},
      {"task",
       "tasks",
       {{"key"},
        {"kind"},
        {"shape"},
        {"layout"},
        {"flop", integer},
        {"traits", traits},
        {"bytes", integer, false, "0"}}},
      {"space",
       "spaces",
       {{"task"}, {"target"}, {"threads", integer}, {"codegen_version", integer}, {"knobs", space}}},
      {"job",
       "jobs",
       {{"id", word},
        {"model"},
        {"model_hash"},
        {"options", object},
        {"name"},
        {"device"},
        {"target"},
        {"threads", integer},
        {"codegen_version", integer},
        {"unit"},
        {"hone_version"},
        {"state"},
        {"user"},
        {"error", text, kOrNull},
        {"default_cost", cost, kOrNull},
        {"tuned_cost", cost, kOrNull},
        {"started_at", time},
        {"ended_at", time, kOrNull}}},
      {"trial",
       "trials",
       {{"id"},
        {"job"},
        {"task"},
        {"agent"},
        {"schedule", schedule},
        {"code_hash", text, kOrNull},
        {"status"},
        {"detail", text, kOrNull},
        {"cost", cost, kOrNull},
        {"baseline_cost", cost, kOrNull},
        {"relative_cost", cost, kOrNull},
        {"measured_at", time}}},
      {"winner",
       "winners",
       {{"task"},
        {"device"},
        {"target"},
        {"threads", integer},
        {"codegen_version", integer},
        {"job"},
        {"schedule", schedule},
        {"cost", cost},
        {"decided_at", time}}},
      {"kernel",
       "plan_kernels",
       {{"job"},
        {"task"},
        {"nodes", names},
        {"count", integer},
        {"schedule", schedule},
        {"source"},
        {"cost", cost, kOrNull},
        {"default_cost", cost, kOrNull},
        {"least_cost", cost, kOrNull},
        {"loops", text, kOrNull}}},
      {"milestone", "milestones", {{"job"}, {"seconds", cost}, {"cost", cost}}}};
  return kTypes;
}

std::string columns_of(const LineType& type) {
  std::string columns;
  for (const Field& field : type.fields) columns += (columns.empty() ? "" : ", ") + field.name;
  return columns;
}

}  // namespace hone::db
