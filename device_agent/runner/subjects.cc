// A kernel is checked on the workload's weights, packed by the candidate's packing kernels, with its scratch
// between guards.
//
// If it were timed on those weights, it would find them in the nearest cache, where a whole model never
// leaves them. So each timed run reads "cold weights": the next slice of a ring buffer of random values that
// is as large as the model's weights. With 1 MB of weights in a 40 MB model, a slice is reused every 40th
// run. An emulator's counts do not depend on caches, so there the kernel keeps the workload's weights.
#include "device_agent/runner/subjects.h"

#include <algorithm>
#include <map>
#include <utility>

#include "support/error.h"

namespace hone::runner {
namespace {

// Caps on the ring: more than the last-level cache of any one core, of any GPU, and of any phone.
constexpr int64_t kMostRingBytes = int64_t{128} << 20;
constexpr int64_t kMostRingBytesOfGpu = int64_t{256} << 20;
constexpr int64_t kMostRingBytesOfPhone = int64_t{16} << 20;
constexpr int64_t kRingPeriod = 16381;  // The ring's values repeat after this many floats.

// Headroom, so that the scratch is seldom reallocated.
constexpr int64_t kSpareScratchBytes = int64_t{4} << 20;

std::optional<std::string> describe_status(int32_t status) {
  if (status == HONE_OK) return {};
  return "it returned the error status " + std::to_string(status) + " (" + hone_status_text(status) + ")";
}

Subject::Check check_of(const Probe::Outcome& outcome) {
  const bool bad_input = outcome.status() == HONE_BAD_INPUT || outcome.status() == HONE_EXTENT_TOO_LARGE;
  return {bad_input ? std::nullopt : describe_status(outcome.status()), outcome.cost, bad_input};
}

// What the runner needs from a HoneKernel in the probe's memory.
struct KernelCode {
  KernelCode(Probe& probe, Pointer place) : address(place) {
    const std::vector<uint64_t> fields = probe.read_records(address, "annnn");
    shared_bytes = static_cast<int64_t>(fields[2]);
    local_bytes = static_cast<int64_t>(fields[3]);
    probe.prepare(address);
  }

  Pointer address;
  int64_t shared_bytes;
  int64_t local_bytes;
};

struct Packing {
  size_t operand;
  int64_t bytes;
  KernelCode kernel;
};

// Reads an array of HonePacking from the probe's memory.
std::vector<Packing> read_packings(Probe& probe, Pointer address, int64_t count) {
  const std::vector<uint64_t> fields = probe.read_records(address, "nna", count);
  std::vector<Packing> packings;
  for (size_t i = 0; i < fields.size(); i += 3)
    packings.push_back({.operand = fields[i],
                        .bytes = static_cast<int64_t>(fields[i + 1]),
                        .kernel = {probe, fields[i + 2]}});
  return packings;
}

// Whether random values can replace an operand in a timing. Bytes, floats and packed 16-bit weights are only
// used in arithmetic, but other integers may be indices.
bool takes_made_up_values(const HoneOperand& operand, bool is_packed) {
  return operand.role == HONE_WEIGHT && (operand.element_bytes <= (is_packed ? 2 : 1) ||
                                         (operand.element == HONE_FLOAT && operand.element_bytes <= 4));
}

class KernelSubject : public Subject {
 public:
  KernelSubject(std::unique_ptr<LoadedCode> code, Pointer kernel, std::vector<Packing> packings,
                const Workload& workload, Bench& bench, int threads)
      : code_(std::move(code)),
        packings_(std::move(packings)),
        workload_(workload),
        bench_(bench),
        probe_(bench.probe()),
        threads_(threads),
        kernel_(probe_, kernel),
        timed_(workload.for_timing().addresses()) {
    for (const HoneOperand& operand : workload.operands()) {
      const bool is_packed = std::ranges::count(packings_, cold_bytes_.size(), &Packing::operand) > 0;
      const bool is_cold = takes_made_up_values(operand, is_packed) && !probe_.has(PROBE_COUNTS);
      cold_bytes_.push_back(is_cold ? operand.count * operand.element_bytes : 0);
    }
    bench_.start_threads(threads);
  }

  Check run_checked(const Operands& set) override {
    std::vector<Pointer> operands = set.addresses();
    std::map<size_t, GuardedBuffer> only_for_checking;
    for (const Packing& packing : packings_) {
      const size_t operand = packing.operand;
      GuardedBuffer& packed = (cold_bytes_.at(operand) > 0 ? only_for_checking : packed_)[operand];
      if (packed.address() == 0) {
        packed = GuardedBuffer(probe_, packing.bytes, {HONE_ALIGNMENT}, "its packed weights");
        if (!probe_.has(PROBE_HAS_GUARDS)) packed.poison();
        if (Check check = launch(packing.kernel, {operands[operand], packed.address()}, false); check.fault)
          return check;
        if (!probe_.has(PROBE_HAS_GUARDS) && !packed.slack_is_intact())
          return {"it wrote outside its packed weights"};
        packed.make_read_only();
      }
      operands[operand] = timed_[operand] = packed.address();
      if (cold_bytes_[operand] > 0) cold_bytes_[operand] = packing.bytes;
    }
    return launch(kernel_, operands, probe_.has(PROBE_COUNTS) && &set == &workload_.for_timing());
  }

  double run_timed(int times) override {
    int64_t bytes = 0;
    for (const int64_t each : cold_bytes_) bytes += hone_aligned(each);
    const Pointer shared = bench_.scratch(kernel_.shared_bytes + kernel_.local_bytes * threads_);
    Probe::Run run{kernel_.address, workload_.dims(), shared, shared + kernel_.shared_bytes};
    run.activations = workload_.activations();
    for (int turn = 0; turn < (bytes > 0 ? times : 1); ++turn) {
      Pointer weights = bench_.cold_weights(bytes, workload_.model_weight_bytes());
      for (size_t i = 0; i < timed_.size(); ++i) {
        if (cold_bytes_[i] > 0) timed_[i] = std::exchange(weights, weights + hone_aligned(cold_bytes_[i]));
      }
      run.operands.push_back(timed_);
    }
    return probe_.run(run, times).cost;
  }

 private:
  Check launch(const KernelCode& kernel, const std::vector<Pointer>& operands, bool counts) {
    const GuardedBuffer shared(probe_, kernel.shared_bytes, {HONE_ALIGNMENT}, "its shared scratch");
    const GuardedBuffer local(probe_, kernel.local_bytes * threads_, {HONE_ALIGNMENT}, "its local scratch");
    shared.poison();
    local.poison();
    const Probe::Outcome outcome =
        probe_.run({kernel.address, workload_.dims(), shared.address(), local.address(), {operands}, counts});
    if (!shared.slack_is_intact() || !local.slack_is_intact()) return {"it wrote outside its scratch"};
    return check_of(outcome);
  }

  std::unique_ptr<LoadedCode> code_;
  std::vector<Packing> packings_;
  const Workload& workload_;
  Bench& bench_;
  Probe& probe_;
  int threads_;
  KernelCode kernel_;
  std::vector<Pointer> timed_;  // The operands of a timed run.
  // For each operand, its bytes of cold weights, or 0 if it is not replaced.
  std::vector<int64_t> cold_bytes_;
  std::map<size_t, GuardedBuffer> packed_;
};

class LibrarySubject : public Subject {
 public:
  // An emulator counts only the calling thread, so there the session has one thread.
  LibrarySubject(Probe& probe, const Library& library, const Workload& workload, int threads)
      : probe_(probe),
        model_(probe, library.path, library.name),
        workload_(workload),
        samples_(std::max(library.steps, 0)) {
    if (!samples_.empty())
      step_times_ = GuardedBuffer(probe, library.steps * int64_t{8}, {8}, "its steps' times");
    if (const auto fault = describe_status(model_.create_session(probe.has(PROBE_COUNTS) ? 1 : threads)))
      throw failure(*fault);
  }

  Check run_checked(const Operands& set) override { return check_of(run(set, {})); }

  double run_timed(int times) override {
    if (samples_.empty()) return run(workload_.for_timing(), times).cost;
    std::vector<uint64_t> elapsed(samples_.size());
    probe_.write(step_times_.address(), std::as_bytes(std::span(elapsed)));
    const double cost = run(workload_.for_timing(), times, step_times_.address()).cost;
    probe_.read(step_times_.address(), std::as_writable_bytes(std::span(elapsed)));
    for (size_t step = 0; step < samples_.size(); ++step)
      samples_[step].push_back(probe_.cost_of(elapsed[step]) / times);
    return cost;
  }

  // Takes the lower quartile of each step's samples, because noise only ever slows a step.
  std::vector<double> step_costs() const override {
    std::vector<double> costs;
    for (std::vector<double> samples : samples_) {
      std::ranges::sort(samples);
      costs.push_back(samples.at(samples.size() / 4));
    }
    return costs;
  }

 private:
  Probe::Outcome run(const Operands& set, Probe::Times times, Pointer step_times = 0) {
    if (std::exchange(bound_, &set) != &set)
      model_.bind(set.addresses(), workload_.input_count(), workload_.dims());
    const Probe::Outcome outcome = model_.run(times, step_times);
    // A run that fails returns at once, and must not pass for a fast one.
    if (const Check check = check_of(outcome); check.fault && &set == &workload_.for_timing())
      throw failure(*check.fault);
    return outcome;
  }

  Probe& probe_;
  LoadedModel model_;
  const Workload& workload_;
  const Operands* bound_ = nullptr;
  std::vector<std::vector<double>> samples_;  // For each step.
  GuardedBuffer step_times_;
};

}  // namespace

void Bench::start_threads(int threads) {
  if (probe_.ask(PROBE_THREADS, {static_cast<uint64_t>(threads)}) == 0)
    throw NoRoom("cannot start " + std::to_string(threads) + " threads");
}

Pointer Bench::scratch(int64_t bytes) {
  if (bytes > scratch_bytes_ || scratch_ == 0) {
    scratch_bytes_ = bytes + kSpareScratchBytes;
    scratch_ = probe_.ask(PROBE_ARENA, {static_cast<uint64_t>(scratch_bytes_)});
    if (scratch_ == 0) throw NoRoom("the device has no memory for " + std::to_string(bytes) + " bytes");
  }
  return scratch_;
}

Pointer Bench::cold_weights(int64_t bytes, int64_t model_bytes) {
  const int64_t most = probe_.is_gpu()    ? kMostRingBytesOfGpu
                       : probe_.is_here() ? kMostRingBytes
                                          : kMostRingBytesOfPhone;
  const int64_t cycle = std::max(bytes, hone_aligned(std::min(model_bytes, most)));
  if (bytes > 0 && cycle > ring_.size()) {
    ring_ = GuardedBuffer(probe_, cycle, {HONE_ALIGNMENT}, "its weights");
    std::vector<float> values(kRingPeriod);
    for (int64_t i = 0; i < kRingPeriod; ++i)
      values[i] = static_cast<float>(hone_trial_value(0, i, -0.05, 0.05, 0));
    probe_.fill(ring_.address(), cycle, std::as_bytes(std::span(values)));
    ring_.make_read_only();
  }
  if (next_ + bytes > cycle) next_ = 0;
  return ring_.address() + std::exchange(next_, next_ + bytes);
}

std::unique_ptr<Subject> load_reference(const Workload& workload, Bench& bench, int threads) {
  return std::make_unique<KernelSubject>(nullptr, workload.reference(), std::vector<Packing>(), workload,
                                         bench, threads);
}

std::unique_ptr<Subject> load_entry(const Entry& entry, const Workload& workload, Bench& bench, int threads) {
  Probe& probe = bench.probe();
  if (const auto* library = std::get_if<Library>(&entry))
    return std::make_unique<LibrarySubject>(probe, *library, workload, threads);
  auto code = std::make_unique<LoadedCode>(probe, probe.load(std::get<Candidate>(entry).object));
  // The fields of a HoneCandidate.
  const std::vector<uint64_t> candidate = probe.read_records(code->symbol("hone_candidate"), "naan");
  if (candidate[0] != HONE_TRIAL_ABI) throw failure("it is from another version of hone");
  std::vector<Packing> packings = read_packings(probe, candidate[2], static_cast<int64_t>(candidate[3]));
  return std::make_unique<KernelSubject>(std::move(code), candidate[1], std::move(packings), workload, bench,
                                         threads);
}

}  // namespace hone::runner
