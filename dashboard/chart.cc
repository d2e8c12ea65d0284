// A job's estimate of the model's cost against its time, as a line of steps.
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

// Covers low..high with a few marks at round numbers.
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

}  // namespace

Html latency_chart(const std::vector<db::Milestone>& milestones, const std::string& unit) {
  if (milestones.empty()) return styled("p", "quiet", "The log has no timings of this job's search.");
  const auto [cheapest, dearest] = std::ranges::minmax(milestones, {}, &db::Milestone::cost);
  const Axis costs(cheapest.cost, dearest.cost);
  const Axis times(0, milestones.back().seconds);
  const auto x = [&](double seconds) { return times.between(kLeft, kRight, seconds); };
  const auto y = [&](double cost) { return costs.between(kBottom, kTop, cost); };

  Html drawing;
  for (int number = 0; number <= costs.steps; ++number) {
    const double level = y(costs.mark(number));
    drawing +=
        element("path", {{"class", "grid"}, {"d", fmt::format("M{} {:.1f}H{}", kLeft, level, kRight)}});
    drawing += label(kLeft - 8, level + 4, "end", format_cost(costs.mark(number), unit));
  }
  for (int number = 0; number <= times.steps; ++number)
    drawing += label(x(times.mark(number)), kHeight - 8, "middle", fmt::format("{:g} s", times.mark(number)));
  std::string path = fmt::format("M{:.1f} {:.1f}", x(milestones[0].seconds), y(milestones[0].cost));
  for (const db::Milestone& milestone : milestones)
    path += fmt::format("H{:.1f}V{:.1f}", x(milestone.seconds), y(milestone.cost));
  drawing += element("path", {{"class", "line"}, {"d", path}});
  drawing += element("circle", {{"cx", coordinate(x(milestones.back().seconds))},
                                {"cy", coordinate(y(milestones.back().cost))},
                                {"r", "4"}});
  const std::string summary =
      "From " + format_cost(milestones[0].cost, unit) + " to " + format_cost(milestones.back().cost, unit);
  return element("svg",
                 {{"viewBox", fmt::format("0 0 {} {}", kWidth, kHeight)},
                  {"role", "img"},
                  {"aria-label", summary}},
                 drawing) +
         styled("p", "quiet", "The sum of the best kernels so far, each timed alone.");
}

}  // namespace hone::dashboard
