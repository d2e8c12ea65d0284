// The SVG charts: a model's cost against tuning time, and against its error.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "dashboard/sections.h"
#include "support/display.h"

namespace hone::dashboard {
namespace {

constexpr double kWidth = 1100;
constexpr double kHeight = 240;
constexpr double kLeft = 130;
constexpr double kRight = kWidth - 30;
constexpr double kTop = 12;
constexpr double kBottom = kHeight - 28;

// An axis that covers low..high, with a few ticks at round numbers.
struct Axis {
  Axis(double low, double high) {
    const double rough = std::max(high - low, high / 50) / 5;
    const double decade = std::pow(10, std::floor(std::log10(rough)));
    step = decade * (rough <= decade ? 1 : rough <= 2 * decade ? 2 : rough <= 5 * decade ? 5 : 10);
    start = std::floor(low / step) * step;
    steps = static_cast<int>(std::clamp(std::ceil((high - start) / step), 1.0, 20.0));
  }

  double mark(int number) const { return start + number * step; }
  double between(double from, double to, double value) const {
    return from + (to - from) * (value - start) / (steps * step);
  }

  double start;
  double step;
  int steps;
};

std::string coordinate(double value) { return fmt::format("{:.1f}", value); }

Html label(double x, double y, const char* anchor, const std::string& text) {
  return element("text", {{"x", coordinate(x)}, {"y", coordinate(y)}, {"text-anchor", anchor}}, text);
}

// A chart's grid and shapes. Cost is on the vertical axis.
class Plot {
 public:
  Plot(const Axis& across, const Axis& costs, const char* unit_across, const std::string& unit)
      : across_(across), costs_(costs) {
    for (int number = 0; number <= costs.steps; ++number) {
      const double level = y(costs.mark(number));
      add(element("path", {{"class", "grid"}, {"d", fmt::format("M{} {:.1f}H{}", kLeft, level, kRight)}}));
      add(label(kLeft - 8, level + 4, "end", format_cost(costs.mark(number), unit)));
    }
    for (int number = 0; number <= across.steps; ++number)
      add(label(x(across.mark(number)), kHeight - 8, "middle",
                fmt::format("{:g}{}", across.mark(number), unit_across)));
  }

  double x(double value) const { return across_.between(kLeft, kRight, value); }
  double y(double cost) const { return costs_.between(kBottom, kTop, cost); }

  void add(const Html& shape) { drawing_ += shape; }
  void add_dot(double value, double cost, const char* radius, const char* style) {
    add(element(
        "circle",
        {{"class", style}, {"cx", coordinate(x(value))}, {"cy", coordinate(y(cost))}, {"r", radius}}));
  }

  Html finish(const std::string& summary, const char* caption) const {
    return element("svg",
                   {{"viewBox", fmt::format("0 0 {} {}", kWidth, kHeight)},
                    {"role", "img"},
                    {"aria-label", summary}},
                   drawing_) +
           styled("p", "quiet", caption);
  }

 private:
  Axis across_;
  Axis costs_;
  Html drawing_;
};

}  // namespace

Html latency_chart(const std::vector<db::Milestone>& milestones, const std::string& unit) {
  if (milestones.empty()) return styled("p", "quiet", "The log has no timings of this job's search.");
  const auto [cheapest, dearest] = std::ranges::minmax(milestones, {}, &db::Milestone::cost);
  Plot plot({0, milestones.back().seconds}, {cheapest.cost, dearest.cost}, " s", unit);
  std::string path = fmt::format("M{:.1f} {:.1f}", plot.x(milestones[0].seconds), plot.y(milestones[0].cost));
  for (const db::Milestone& milestone : milestones)
    path += fmt::format("H{:.1f}V{:.1f}", plot.x(milestone.seconds), plot.y(milestone.cost));
  plot.add(element("path", {{"class", "line"}, {"d", path}}));
  plot.add_dot(milestones.back().seconds, milestones.back().cost, "4", "dot");
  return plot.finish(
      "From " + format_cost(milestones[0].cost, unit) + " to " + format_cost(milestones.back().cost, unit),
      "The sum of the best kernels so far, each timed alone.");
}

Html trade_off_chart(std::vector<db::TradeOff> weighed, const db::TradeOff& shipped,
                     const std::string& unit) {
  // Omit errors above this multiple of the shipped library's: outliers would squeeze the rest against the
  // axis.
  constexpr double kFurthest = 4;
  if (shipped.error > 0)
    std::erase_if(weighed, [&](const db::TradeOff& it) { return it.error > kFurthest * shipped.error; });
  db::TradeOff corner = shipped;
  for (const db::TradeOff& point : weighed)
    corner = {std::max(corner.cost, point.cost), std::max(corner.error, point.error)};
  if (corner.cost <= 0 || corner.error <= 0) return styled("p", "quiet", "No lower precision was faster.");
  Plot plot({0, 100 * corner.error}, {0, corner.cost}, "%", unit);
  for (const db::TradeOff& point : weighed)
    plot.add_dot(100 * point.error, point.cost, point.is_measured ? "4" : "3",
                 point.is_measured ? "dot" : "estimate");
  plot.add_dot(100 * shipped.error, shipped.cost, "6", "shipped");
  return plot.finish("The library takes " + format_cost(shipped.cost, unit) + " at an error of " +
                         format_share(shipped.error),
                     "The large green dot is the tuned library. The others are untuned choices of precision, "
                     "whose errors were "
                     "measured where they are filled, and estimated from the layers' where they are hollow.");
}

}  // namespace hone::dashboard
