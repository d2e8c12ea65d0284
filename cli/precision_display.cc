#include "cli/precision_display.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace hone::cli {

JsonText layers_as_json(const std::vector<db::PlanLayer>& layers) {
  Table table{{"layer", "shape", "precision", "error", "cost", "float_cost"}, {}};
  for (const db::PlanLayer& it : layers)
    table.rows.push_back({it.layer, it.shape, it.precision, it.error, it.cost, it.float_cost});
  return to_json(table);
}

void print_layers(const std::vector<db::PlanLayer>& layers, const std::string& unit) {
  if (layers.empty()) return;
  Table table{{"layer", "shape", "precision", "error alone", "untuned", "in fp32"}, {}};
  for (const db::PlanLayer& it : layers)
    table.rows.push_back({it.layer, it.shape, it.precision, format_share(it.error),
                          format_cost(it.cost, unit), format_cost(it.float_cost, unit)});
  print_table(table, false);
  print_line("");
}

void print_trade_offs(const std::vector<db::TradeOff>& weighed, const db::TradeOff& shipped,
                      const std::string& unit) {
  constexpr size_t kColumns = 60;
  constexpr size_t kLines = 12;
  // Omit errors above this multiple of the shipped library's: outliers would squeeze the rest into one
  // column.
  constexpr double kFurthest = 4;
  if (weighed.size() < 2) return;
  const double top = std::max(std::ranges::max(weighed, {}, &db::TradeOff::cost).cost, shipped.cost);
  double right = std::ranges::max(weighed, {}, &db::TradeOff::error).error;
  if (shipped.error > 0) right = std::clamp(right, shipped.error, kFurthest * shipped.error);
  if (top <= 0 || right <= 0) return;

  std::vector<std::string> lines(kLines + 1, std::string(kColumns + 1, ' '));
  const auto mark = [&](const db::TradeOff& point, char letter) {
    if (point.error > right) return;
    lines.at(std::lround((1 - point.cost / top) * kLines)).at(std::lround(point.error / right * kColumns)) =
        letter;
  };
  for (const bool is_measured : {false, true}) {
    for (const db::TradeOff& point : weighed) {
      if (point.is_measured == is_measured) mark(point, is_measured ? 'o' : '.');
    }
  }
  mark(shipped, '*');
  for (size_t line = 0; line < lines.size(); ++line) {
    const std::string label = line % (kLines / 2) == 0 && line < kLines
                                  ? format_cost(top * (1 - static_cast<double>(line) / kLines), unit)
                                  : "";
    print_line(
        fmt::format("{:>12} |{}", label, lines[line].substr(0, lines[line].find_last_not_of(' ') + 1)));
  }
  print_line(fmt::format("{:>12} +{:-<{}}", "", "", kColumns + 1));
  print_line(fmt::format("{:>15}{:^{}}{}", "0", "error", kColumns - 5, format_share(right)));
  print_line(
      fmt::format("{:>14}* this library   o untuned, error measured   . untuned, error estimated", ""));
  print_line("");
}

}  // namespace hone::cli
