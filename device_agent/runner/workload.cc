#include "device_agent/runner/workload.h"

#include <algorithm>
#include <cmath>

#include "device_agent/runner/compare.h"
#include "support/error.h"

namespace hone::runner {
namespace {

Tensor make_input(const HoneOperand& operand, int64_t number) {
  Tensor values(dtype_of(operand), {operand.count});
  const int integral = is_float(values.dtype()) ? 0 : 1;
  for (int64_t i = 0; i < values.size(); ++i)
    values.set_real(i, hone_trial_value(number, i, operand.min, operand.max, integral));
  return values;
}

bool is_mostly_nan(const Tensor& values) {
  int64_t count = 0;
  for (int64_t i = 0; i < values.size(); ++i) count += std::isnan(values.real_at(i)) ? 1 : 0;
  return 2 * count > values.size();
}

// A Hexagon's threads share one cache, and an emulator's counts ignore caches.
bool has_private_caches(const Probe& probe) {
  return !probe.is_gpu() && !probe.has(PROBE_IS_HEXAGON) && !probe.has(PROBE_COUNTS);
}

// `Struct` must hold no pointer, so that its layout is the same on every processor.
template <typename Struct>
std::vector<Struct> read_array(Probe& probe, Pointer address, uint64_t count) {
  if (count > PROBE_MOST_BYTES) throw failure("it describes itself wrongly");
  std::vector<Struct> all(count);
  probe.read(address, std::as_writable_bytes(std::span(all)));
  return all;
}

}  // namespace

std::vector<Pointer> Operands::addresses() const {
  std::vector<Pointer> all(buffers.size());
  std::ranges::transform(buffers, all.begin(), &GuardedBuffer::address);
  return all;
}

void Workload::read_description() {
  const std::vector<uint64_t> fields = probe_.read_records(code_.symbol("hone_workload"), "nanaaann");
  if (fields[0] != HONE_TRIAL_ABI) throw failure("it is from another version of hone");
  operands_ = read_array<HoneOperand>(probe_, fields[1], fields[2]);
  dims_ = fields[3];
  reference_ = fields[4];
  spots_ = read_array<HoneSpot>(probe_, fields[5], fields[6]);
  model_weight_bytes_ = static_cast<int64_t>(fields[7]);
}

Workload::Workload(Probe& probe, std::string_view object, int threads)
    : probe_(probe), code_(probe, probe.load(object)) {
  const bool has_neighbours = threads > 1 && has_private_caches(probe);
  read_description();
  // Only an emulator's buffers start at a page boundary: in a real cache they would compete for the same
  // sets.
  const Placement as_in_model{HONE_ALIGNMENT, probe.has(PROBE_COUNTS)};
  for (const HoneOperand& operand : operands_) {
    const bool is_output = operand.role == HONE_OUTPUT;
    const Tensor values = is_output ? Tensor() : make_input(operand, std::ssize(checked_.buffers));
    for (Operands* set : {&checked_, &timed_}) {
      const GuardedBuffer& buffer = set->buffers.emplace_back(
          probe, operand.count * operand.element_bytes,
          set == &timed_ ? as_in_model
                         : Placement{probe.is_gpu() ? HONE_GPU_ALIGNMENT : operand.element_bytes},
          is_output ? "the output" : "an input");
      if (is_output) continue;
      if (!probe.has(PROBE_HAS_GUARDS)) buffer.poison();
      probe.write(buffer.address(), values.bytes());
      if (set == &checked_ || operand.role == HONE_WEIGHT || !has_neighbours) buffer.make_read_only();
    }
    if (!is_output && !probe.has(PROBE_HAS_GUARDS)) unsealed_inputs_.push_back(values);
  }
  if (has_neighbours) list_activations();
}

void Workload::list_activations() {
  constexpr uint64_t kLeastBytes = 16 << 10;
  ProbeActivations list{};
  uint64_t bytes = 0;
  for (size_t i = 0; i < operands_.size(); ++i) {
    const ProbeStretch stretch{timed_.buffers[i].address(), static_cast<uint64_t>(timed_.buffers[i].size())};
    if (operands_[i].role == HONE_WEIGHT) continue;
    bytes += stretch.bytes;
    if (operands_[i].role == HONE_OUTPUT) {
      list.output = stretch;
    } else if (list.input_count < PROBE_MOST_INPUTS) {
      list.inputs[list.input_count++] = stretch;
    }
  }
  if (bytes < kLeastBytes) return;
  activations_ = GuardedBuffer(probe_, sizeof(list), {alignof(ProbeActivations)}, "the list of activations");
  probe_.write(activations_.address(), std::as_bytes(std::span(&list, 1)));
}

int64_t Workload::input_count() const {
  return std::ranges::count_if(operands(),
                               [](const HoneOperand& operand) { return operand.role != HONE_OUTPUT; });
}

int64_t Workload::bytes() const {
  int64_t total = 0;
  for (const GuardedBuffer& buffer : checked_.buffers) total += buffer.size();
  return total;
}

void Workload::poison_outputs(const Operands& set) const {
  for (size_t i = input_count(); i < operands().size(); ++i) set.buffers[i].poison();
}

Tensor Workload::copy_of(const Operands& set, size_t operand) const {
  Tensor values(dtype_of(operands()[operand]), {operands()[operand].count});
  probe_.read(set.buffers[operand].address(), values.bytes());
  return values;
}

void Workload::accept_outputs(double seconds, bool met_bad_input) {
  std::vector<Tensor> outputs;
  for (size_t i = input_count(); i < operands().size(); ++i) outputs.push_back(copy_of(checked_, i));
  const std::span spots(spots_);
  if (const auto mismatch = find_mismatch(outputs.at(0), spots, operands()[input_count()].min)) {
    throw failure("the reference kernel disagrees with the interpreter: " + *mismatch);
  }
  // A task's output may have gaps, which keep their NaN poison, so NaNs are counted in the spot checks
  // instead.
  const int64_t nans =
      std::ranges::count_if(spots, [](const HoneSpot& spot) { return std::isnan(spot.value); });
  // An output that is not compared may be shorter than its buffer, and bad input may end a run early.
  const bool compares_all = std::none_of(operands().begin() + input_count(), operands().end(),
                                         [](const HoneOperand& output) { return std::isinf(output.max); });
  if (spots.empty() ? compares_all && !met_bad_input && std::ranges::all_of(outputs, is_mostly_nan)
                    : 2 * nans > std::ssize(spots))
    throw failure("its outputs for made-up inputs are mostly NaN, which checks nothing");
  expected_ = std::move(outputs);
  reference_seconds_ = seconds;
  has_bad_input_ = met_bad_input;
}

bool Workload::mend_inputs(const Operands& set) const {
  bool was_spoilt = false;
  for (size_t i = 0; i < unsealed_inputs_.size(); ++i) {
    const GuardedBuffer& buffer = set.buffers[i];
    if (buffer.slack_is_intact() && std::ranges::equal(copy_of(set, i).bytes(), unsealed_inputs_[i].bytes()))
      continue;
    buffer.poison();
    probe_.write(buffer.address(), unsealed_inputs_[i].bytes());
    was_spoilt = true;
  }
  return was_spoilt;
}

std::optional<std::string> Workload::find_fault(const Operands& set) const {
  for (size_t output = 0; output < expected_.size(); ++output) {
    const size_t operand = input_count() + output;
    if (!set.buffers[operand].slack_is_intact()) return "it wrote outside the output";
    const double noise = operands()[operand].max;
    const Tensor found = copy_of(set, operand);
    if (const auto mismatch = noise > 0 ? find_excess_noise(found, expected_[output], noise)
                                        : find_mismatch(found, expected_[output], operands()[operand].min)) {
      return (expected_.size() > 1 ? "in output " + std::to_string(output) + ", " : "") + *mismatch;
    }
  }
  return {};
}

}  // namespace hone::runner
