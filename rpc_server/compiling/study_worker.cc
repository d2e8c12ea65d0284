#include "rpc_server/compiling/study_worker.h"

#include "support/error.h"

namespace hone {
namespace {

void describe(const quantize::Choice& choice, worker::StudyReply& reply) {
  for (const quantize::ChosenLayer& layer : choice.layers) {
    worker::Layer& message = *reply.add_layers();
    message.set_precision(name_of(layer.precision.scheme));
    message.set_scales(scales_of(layer.precision));
    message.set_name(layer.name);
    message.set_shape(layer.shape);
    message.set_error(layer.error);
    message.set_cost(layer.cost);
    message.set_float_cost(layer.float_cost);
  }
  for (const TradeOff& point : choice.trade_offs) {
    worker::StudyReply::TradeOff& message = *reply.add_trade_offs();
    message.set_cost(point.cost);
    message.set_error(point.error);
    message.set_is_measured(point.is_measured);
  }
  reply.set_error(choice.error);
  reply.set_held_out(static_cast<int64_t>(choice.held_out));
}

}  // namespace

worker::Reply take_step(const worker::Study& request, std::optional<quantize::Study>& study) {
  if (!study) {
    if (request.has_timings() || request.has_judge())
      throw failure("the compiler ended while it measured errors on the samples", Shortage::memory_or_time);
    const worker::Load& load = request.model();
    study.emplace(load.model(), parse_model_options(load.options()),
                  Machine{parse_target(load.target()), load.threads()}, request.samples(),
                  request.samples_name());
  }
  worker::Reply reply;
  worker::StudyReply& own = *reply.mutable_study();
  if (request.has_folder()) {
    for (const quantize::LibraryToTime& library :
         study->write_libraries(request.folder(), request.seconds())) {
      worker::BuiltLibrary& message = *own.add_libraries();
      message.set_file(library.file);
      message.set_name(library.name);
      message.set_steps(static_cast<int64_t>(library.steps));
    }
  } else if (request.has_timings()) {
    std::vector<std::vector<double>> costs;
    for (const worker::Study::Costs& library : request.timings().libraries())
      costs.emplace_back(library.of_steps().begin(), library.of_steps().end());
    describe(study->choose(costs, request.seconds()), own);
  } else if (request.has_judge()) {
    if (const std::optional<double> error = study->error_of(request.judge().file(), request.judge().name()))
      own.set_error(*error);
  }
  return reply;
}

}  // namespace hone
