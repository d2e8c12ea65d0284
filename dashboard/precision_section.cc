// What a job chose under an error budget.
#include "dashboard/sections.h"
#include "support/display.h"

namespace hone::dashboard {

Html precision_section(const Sources& sources, const db::JobSummary& job) {
  if (!job.output_error) return {};
  std::vector<std::vector<Html>> rows;
  for (const db::PlanLayer& layer : db::layers_of(sources.query, job.id)) {
    rows.push_back({layer.layer, layer.shape, styled("code", "", layer.precision), format_share(layer.error),
                    cost_text(layer.float_cost, job.unit), cost_text(layer.cost, job.unit)});
  }
  if (rows.empty()) return {};
  return styled("h3", "", "Latency against error") +
         trade_off_chart(db::trade_offs_of(sources.query, job.id),
                         {job.tuned_cost.value_or(0), *job.output_error}, job.unit) +
         styled("h3", "", "Precisions") +
         table({"Layer", "Shape", "Precision", "Error alone ", "In fp32 ", "Untuned "}, rows) +
         styled("p", "quiet",
                "A layer's error is the model's, with only that layer changed. The squares of these about "
                "add up.");
}

}  // namespace hone::dashboard
