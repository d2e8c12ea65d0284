#include "device_agent/orders.h"

#include "proto/conversions.h"
#include "proto/file_chunks.h"

namespace hone {

LocalRunner make_runner(runner::Confinement confinement, const std::filesystem::path& folder) {
  confinement.folder = folder;
  return LocalRunner(sibling_program("hone-runner"), std::move(confinement));
}

runner::Request request_for(const v1::Measure& order, const std::filesystem::path& folder) {
  runner::Request request{order.workload(), order.threads(),
                          order.run_off() ? Effort::run_off : Effort::quick};
  for (const std::string& object : order.candidates())
    request.entries.emplace_back(runner::Candidate{object});
  for (const v1::LibraryFile& library : order.libraries())
    request.entries.emplace_back(
        runner::Library{folder / plain_file_name(library.file()), library.name(), library.steps()});
  return request;
}

v1::Measured to_message(const LocalRunner::Answer& answer) {
  v1::Measured measured;
  if (const auto* refusal = std::get_if<runner::Refusal>(&answer)) {
    measured.set_refusal(refusal->reason);
  } else {
    for (const Verdict& verdict : std::get<runner::Results>(answer).verdicts)
      *measured.add_verdicts() = to_message(verdict);
  }
  return measured;
}

LocalRunner::Answer measure_steadily(const runner::Request& request, DriftWatch& drift,
                                     const Device::Rest& rest,
                                     const std::function<LocalRunner::Answer()>& measure) {
  while (true) {
    const auto start = std::chrono::steady_clock::now();
    LocalRunner::Answer answer = measure();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    const auto* results = std::get_if<runner::Results>(&answer);
    const auto pause = results != nullptr ? drift.judge(request, *results, taken.count()) : std::nullopt;
    if (!pause) return answer;
    rest(pause->seconds, pause->reason);
  }
}

}  // namespace hone
