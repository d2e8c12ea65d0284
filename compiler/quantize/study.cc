#include "compiler/quantize/study.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/passes/passes.h"
#include "compiler/precision/lower_precision.h"
#include "compiler/precision/rebuild.h"
#include "compiler/quantize/encodings.h"
#include "compiler/quantize/judge.h"
#include "compiler/quantize/layer_costs.h"
#include "support/error.h"
#include "support/sleep.h"

namespace hone::quantize {
namespace {

// Fractions of the time. The last two are of the time that is left once the libraries have been timed.
constexpr double kShareOfCalibration = 0.12;
constexpr double kShareOfDamage = 0.4;
constexpr double kShareOfAJudge = 0.12;
constexpr double kLeastSamplesForScales = 16;

// A scheme is kept only if, untuned, it costs this fraction less than float32, which gains more from tuning.
constexpr double kLeastLead = 0.1;

struct Candidate {
  LayerPrecision precision;
  double cost = 0;
  double damage = 0;
};

}  // namespace

struct Study::Verdict {
  Graph ports;
  Judge judge;
  bool runs_here = false;
};

class Study::Work {
 public:
  Work(const std::filesystem::path& model, ModelOptions options, Machine device,
       const std::filesystem::path& samples, std::string samples_name)
      : options_(std::move(options)),
        device_(std::move(device)),
        samples_name_(std::move(samples_name)),
        stored_(load_graph(model, options_, device_.target)),
        graph_(without_caches(stored_)),
        layers_(find_layers(graph_)) {
    check_can_be_sampled(graph_);
    about_samples([&] {
      samples_ = split_for_budget(read_samples(samples, inputs_of(graph_)), graph_,
                                  parse_error_budget(options_.max_error));
    });
  }

  std::vector<LibraryToTime> write_libraries(const std::filesystem::path& folder, double seconds) {
    about_samples([&] { calibrate(kShareOfCalibration * seconds); });
    std::set<Scheme> schemes{Scheme::fp32};
    for (const std::vector<Candidate>& own : candidates_) {
      for (const Candidate& candidate : own) schemes.insert(candidate.precision.scheme);
    }
    std::vector<LibraryToTime> libraries;
    for (const Scheme scheme : schemes) {
      // A layer that cannot use this scheme uses its last candidate, the most compact, to keep the library
      // small.
      Recipe recipe;
      for (const std::vector<Candidate>& own : candidates_) {
        const auto found =
            std::ranges::find(own, scheme, [](const Candidate& it) { return it.precision.scheme; });
        recipe.push_back((found != own.end() ? *found : own.back()).precision);
      }
      const std::filesystem::path file = folder / (name_of(scheme) + ".so");
      timed_.emplace_back(scheme, TimedLibrary(stored_, layers_, recipe, rounded_, options_, device_, file));
      libraries.push_back({file, TimedLibrary::kName, timed_.back().second.steps()});
    }
    return libraries;
  }

  std::pair<Choice, Verdict> choose(const std::vector<std::vector<double>>& step_costs, double seconds) {
    const double end = steady_seconds() + seconds;
    keep_faster_candidates(step_costs);
    std::optional<Judge> choosing;
    about_samples([&] { choosing.emplace(graph_, *original_, samples_.choosing, kShareOfAJudge * seconds); });
    measure_damages(end - (1 - kShareOfDamage - kShareOfAJudge) * seconds);
    // The final judge may overrun its share, so it is made after the damages have had theirs.
    std::optional<FinalJudge> last;
    about_samples([&] { last.emplace(graph_, *original_, samples_, kShareOfAJudge * seconds); });
    original_.reset();

    std::vector<std::vector<Option>> options(layers_.size());
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
      for (const Candidate& candidate : candidates_[layer])
        options[layer].push_back({candidate.cost, candidate.damage});
    }
    const Ladder ladder(options, timed_[0].second.cost_of_model(step_costs[0]));
    const double budget = parse_error_budget(options_.max_error);
    const Climb found = climb(ladder, budget,
                              {[&](size_t rung) { return choosing->judge(model_at(ladder, rung)); },
                               [&](size_t rung) { return last->judge(model_at(ladder, rung), budget); },
                               [&] { return steady_seconds() < end; }});
    Choice choice{
        .trade_offs = found.trade_offs, .error = found.error, .held_out = last->held_out().samples()};
    for (size_t layer = 0; const size_t option : ladder.options_at(found.rung)) {
      const Candidate& own = candidates_[layer][option];
      choice.layers.push_back({layers_[layer].name, layers_[layer].shape, own.precision,
                               std::sqrt(own.damage), own.cost, candidates_[layer][0].cost});
      ++layer;
    }
    return {choice, {ports_of(graph_), last->held_out(), runs_on(device_.target, parse_target("host"))}};
  }

 private:
  void about_samples(const std::function<void()>& action) const {
    try {
      action();
    } catch (const Error& error) {
      throw error.within(samples_name_);
    }
  }

  bool is_conv(const Layer& layer) const { return graph_[layer.products[0]].as<op::Conv>() != nullptr; }

  bool needs_scales(const Layer& layer) const {
    return !graph_.context && can_take(graph_, layer, Scheme::int8);
  }

  // Builds the float model with disturbance inputs. Its outputs are the model's, and then the input of each
  // layer that needs scales.
  void build_original() {
    for (const Layer& layer : layers_) {
      first_points_.push_back(points_.size());
      for (const NodeId product : layer.products) points_.push_back({product, is_conv(layer)});
      if (!layer.bypasses.empty()) points_.push_back({layer.data, true, layer.bypasses});
    }
    Graph disturbed;
    const std::vector<NodeId> moved = add_disturbances(graph_, points_, disturbed);
    for (const Layer& layer : layers_) {
      if (needs_scales(layer)) add_output(disturbed, moved[layer.data], is_conv(layer));
    }
    original_ = std::make_unique<DisturbedModel>(disturbed, points_.size(), graph_.outputs.size());
  }

  void calibrate(double seconds) {
    build_original();
    std::map<size_t, ChannelStatistics> statistics;
    for (size_t index = 0; index < layers_.size(); ++index) {
      const Layer& layer = layers_[index];
      if (needs_scales(layer))
        statistics.try_emplace(index, graph_[layer.data].type.shape[layer.channel_axis]->range.max);
    }
    original_->run(samples_.runs[0]);
    for (const Sample& sample :
         spread(samples_.runs, std::max(kLeastSamplesForScales, seconds / original_->seconds_for_a_run()))) {
      const std::vector<Tensor>& results = original_->run(sample);
      for (size_t output = graph_.outputs.size(); auto& entry : statistics)
        entry.second.add(results[output++].elements<float>());
    }
    for (size_t index = 0;
         const std::vector<Scheme>& schemes : schemes_to_try(graph_, layers_, device_.target)) {
      candidates_.emplace_back(1);
      for (const Scheme scheme : schemes) {
        if (!is_integer(scheme)) {
          candidates_.back().push_back({{scheme}});
        } else if (statistics.at(index).is_usable()) {
          candidates_.back().push_back({{scheme, fit(layers_[index], statistics.at(index), scheme)}});
        }
      }
      ++index;
    }
  }

  Encoding fit(const Layer& layer, const ChannelStatistics& statistics, Scheme scheme) const {
    std::vector<WeightColumns> weights;
    for (const NodeId product : layer.products) weights.emplace_back(graph_, product);
    Encoding encoding = statistics.fit(scheme, weights, is_padded(graph_, layer));
    encoding.has_small_weights = device_.target.byte_dot == ByteDot::saturating && weights[0].channels > 1;
    return encoding;
  }

  // Drops the schemes that are not clearly faster than float32. Each layer is left with float32 first, and
  // then the others by rising cost.
  void keep_faster_candidates(const std::vector<std::vector<double>>& step_costs) {
    ensure(step_costs.size() == timed_.size(), "each library has been timed");
    std::map<Scheme, std::vector<LayerCost>> costs;
    for (size_t index = 0; index < timed_.size(); ++index) {
      if (!step_costs[index].empty())
        costs[timed_[index].first] = timed_[index].second.costs_of_layers(step_costs[index]);
    }
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
      std::vector<Candidate>& own = candidates_[layer];
      for (Candidate& candidate : own) {
        const Scheme scheme = candidate.precision.scheme;
        if (!costs.contains(scheme)) continue;
        LayerCost cost = costs.at(scheme)[layer];
        // int8 and int8_rows run the same GEMMs. But in the int8 library their epilogues also quantise the
        // next layer's input, which costs the same whichever of the two this layer takes.
        if (scheme == Scheme::int8 && costs.contains(Scheme::int8_rows))
          cost.products = std::min(cost.products, costs.at(Scheme::int8_rows)[layer].products);
        candidate.cost = cost.encoding + cost.products;
      }
      std::erase_if(own, [most = (1 - kLeastLead) * own[0].cost](const Candidate& it) {
        return it.precision.scheme != Scheme::fp32 && (it.cost == 0 || it.cost > most);
      });
      std::ranges::sort(own.begin() + 1, own.end(), {}, &Candidate::cost);
    }
  }

  // Copies the graph into `twinned` with a twin for each candidate. Its outputs are the points' values, and
  // then the twins'.
  std::vector<std::vector<Twin>> add_twins(Graph& twinned) {
    const std::vector<NodeId> moved = rebuild(graph_, twinned, [&](NodeId /*id*/, const Node& node) {
      return twinned.add(node.op, node.inputs, node.name);
    });
    twinned.outputs.clear();
    for (const Point& point : points_) add_output(twinned, moved[point.node], point.is_image);
    LayerWriter writer(graph_, twinned, rounded_);
    std::vector<std::vector<Twin>> twins(layers_.size());
    for (size_t index = 0; index < layers_.size(); ++index) {
      const Layer& layer = layers_[index];
      for (const Candidate& candidate : std::span(candidates_[index]).subspan(1)) {
        Twin& twin = twins[index].emplace_back();
        const auto add = [&](NodeId values) {
          twin.emplace(first_points_[index] + twin.size(), twinned.outputs.size());
          add_output(twinned, values, is_conv(layer));
        };
        for (const NodeId product : layer.products)
          add(writer.add_product(layer, candidate.precision, product, twinned[moved[product]]));
        if (candidate.precision.scheme == Scheme::int8 && !layer.bypasses.empty())
          add(writer.add_decoded(layer, candidate.precision, moved[layer.data]));
      }
    }
    remove_dead_nodes(twinned);
    return twins;
  }

  void measure_damages(double end) {
    if (std::ranges::all_of(candidates_, [](const auto& own) { return own.size() == 1; })) return;
    Graph twinned;
    const std::vector<std::vector<Twin>> twins = add_twins(twinned);
    HostModel model(twinned);
    const std::vector<std::vector<double>> damages =
        measure_damage(*original_, model, twins, samples_.choosing, end - steady_seconds());
    for (size_t layer = 0; layer < layers_.size(); ++layer) {
      for (size_t k = 0; k < damages[layer].size(); ++k) candidates_[layer][k + 1].damage = damages[layer][k];
    }
  }

  HostModel& model_at(const Ladder& ladder, size_t rung) {
    if (lowered_ && lowered_rung_ == rung) return *lowered_;
    Recipe recipe;
    for (const size_t option : ladder.options_at(rung))
      recipe.push_back(candidates_[recipe.size()][option].precision);
    lowered_.reset();
    lowered_ = std::make_unique<HostModel>(lower_precision(graph_, layers_, recipe, rounded_));
    lowered_rung_ = rung;
    return *lowered_;
  }

  ModelOptions options_;
  Machine device_;
  std::string samples_name_;
  Graph stored_;  // The graph that the device runs.
  Graph graph_;   // The same without KV caches, to run on samples.
  std::vector<Layer> layers_;
  Samples samples_;
  std::vector<Point> points_;         // Of each layer: its products, and then its data if it has bypasses.
  std::vector<size_t> first_points_;  // For each layer.
  std::unique_ptr<DisturbedModel> original_;
  std::vector<std::vector<Candidate>> candidates_;  // For each layer, with float32 first.
  RoundedWeights rounded_;
  std::vector<std::pair<Scheme, TimedLibrary>> timed_;
  std::unique_ptr<HostModel> lowered_;
  size_t lowered_rung_ = 0;
};

Study::Study(const std::filesystem::path& model, const ModelOptions& options, const Machine& device,
             const std::filesystem::path& samples, const std::string& samples_name)
    : work_(std::make_unique<Work>(model, options, device, samples, samples_name)) {}

Study::~Study() = default;

std::vector<LibraryToTime> Study::write_libraries(const std::filesystem::path& folder, double seconds) {
  return work_->write_libraries(folder, seconds);
}

Choice Study::choose(const std::vector<std::vector<double>>& step_costs, double seconds) {
  auto [choice, verdict] = work_->choose(step_costs, seconds);
  verdict_ = std::make_unique<Verdict>(std::move(verdict));
  work_.reset();
  return choice;
}

std::optional<double> Study::error_of(const std::filesystem::path& library, const std::string& name) const {
  if (!verdict_->runs_here) return {};
  HostModel model(verdict_->ports, library, name);
  return verdict_->judge.judge(model).error;
}

}  // namespace hone::quantize
