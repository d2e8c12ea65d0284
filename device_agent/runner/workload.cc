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

}  // namespace

void poison(std::span<std::byte> bytes) { std::ranges::fill(bytes, std::byte{0xff}); }

std::vector<void*> Operands::addresses() const {
  std::vector<void*> all(buffers.size());
  std::ranges::transform(buffers, all.begin(), &GuardedBuffer::data);
  return all;
}

Workload::Workload(std::string_view object)
    : object_(SharedObject::from_bytes(object)),
      description_(static_cast<HoneWorkload*>(object_.symbol("hone_workload"))) {
  if (description_->abi != HONE_TRIAL_ABI) throw failure("it is from another version of hone");
  for (const HoneOperand& operand : operands()) {
    const bool is_output = operand.role == HONE_OUTPUT;
    const Tensor values = is_output ? Tensor() : make_input(operand, std::ssize(checked_.buffers));
    for (Operands* set : {&checked_, &timed_}) {
      const GuardedBuffer& buffer = set->buffers.emplace_back(operand.count * operand.element_bytes,
                                                              set == &timed_ ? int64_t{HONE_ALIGNMENT} : operand.element_bytes,
                                                              is_output ? "the output" : "an input");
      if (is_output) continue;
      std::ranges::copy(values.bytes(), buffer.data());
      buffer.make_read_only();
    }
  }
}

int64_t Workload::input_count() const {
  return std::ranges::count_if(operands(),
                               [](const HoneOperand& operand) { return operand.role != HONE_OUTPUT; });
}

int64_t Workload::bytes() const {
  int64_t total = 0;
  for (const GuardedBuffer& buffer : checked_.buffers) total += std::ssize(buffer.bytes());
  return total;
}

void Workload::poison_outputs() const {
  for (size_t i = input_count(); i < operands().size(); ++i) {
    poison(checked_.buffers[i].bytes());
    checked_.buffers[i].mark_slack();
  }
}

Tensor Workload::copy_output(size_t operand) const {
  Tensor values(dtype_of(operands()[operand]), {operands()[operand].count});
  std::ranges::copy(checked_.buffers[operand].bytes(), values.bytes().begin());
  return values;
}

void Workload::accept_outputs(double seconds) {
  std::vector<Tensor> outputs;
  for (size_t i = input_count(); i < operands().size(); ++i) outputs.push_back(copy_output(i));
  const std::span spots(description_->spots, description_->spot_count);
  if (const auto mismatch = find_mismatch(outputs.at(0), spots)) {
    throw failure("the reference kernel disagrees with the interpreter: " + *mismatch);
  }
  // A task's output may have gaps, which keep their poison, so its spots speak for it.
  const int64_t nans =
      std::ranges::count_if(spots, [](const HoneSpot& spot) { return std::isnan(spot.value); });
  if (spots.empty() ? std::ranges::all_of(outputs, is_mostly_nan) : 2 * nans > std::ssize(spots))
    throw failure("its outputs for made-up inputs are mostly NaN, which checks nothing");
  expected_ = std::move(outputs);
  reference_seconds_ = seconds;
}

std::optional<std::string> Workload::find_fault() const {
  for (size_t output = 0; output < expected_.size(); ++output) {
    const size_t operand = input_count() + output;
    if (!checked_.buffers[operand].slack_is_intact()) return "it wrote outside the output";
    const double noise = operands()[operand].max;
    const Tensor found = copy_output(operand);
    if (const auto mismatch = noise > 0 ? find_excess_noise(found, expected_[output], noise)
                                        : find_mismatch(found, expected_[output])) {
      return (expected_.size() > 1 ? "in output " + std::to_string(output) + ", " : "") + *mismatch;
    }
  }
  return {};
}

}  // namespace hone::runner
