#include "device_agent/runner/subjects.h"

#include <algorithm>

#include "runtime/arena.h"
#include "support/error.h"

namespace hone::runner {
namespace {

// Beyond the last cache of any one core.
constexpr int64_t kMostRingBytes = int64_t{128} << 20;

std::optional<std::string> describe_status(int32_t status) {
  if (status == HONE_OK) return {};
  return "it returned the error status " + std::to_string(status);
}

// A kernel with its scratch memory.
class Launcher {
 public:
  Launcher(const HoneKernel* kernel, HonePool* pool, int threads)
      : kernel_(kernel),
        pool_(pool),
        shared_(kernel->shared_bytes, HONE_ALIGNMENT, "its shared scratch"),
        local_(kernel->local_bytes * threads, HONE_ALIGNMENT, "its local scratch") {
    poison(shared_.bytes());
    poison(local_.bytes());
  }

  int32_t run(const std::vector<void*>& operands, const int64_t* dims) const {
    return hone_pool_run(pool_, kernel_, operands.data(), dims, shared_.data(), local_.data(),
                         kernel_->local_bytes);
  }
  bool scratch_is_intact() const { return shared_.slack_is_intact() && local_.slack_is_intact(); }

 private:
  const HoneKernel* kernel_;
  HonePool* pool_;
  GuardedBuffer shared_;
  GuardedBuffer local_;
};

class KernelSubject : public Subject {
 public:
  KernelSubject(std::optional<SharedObject> object, const HoneCandidate& candidate, const Workload& workload,
                Bench& bench, int threads)
      : object_(std::move(object)),
        packings_(candidate.packings, candidate.packing_count),
        workload_(workload),
        bench_(bench),
        threads_(threads),
        kernel_(candidate.kernel),
        timed_(workload.for_timing().addresses()) {
    for (const HoneOperand& operand : workload.operands()) {
      const bool any_values_do =
          operand.role == HONE_WEIGHT && operand.element == HONE_FLOAT && operand.element_bytes == 4;
      cold_bytes_.push_back(any_values_do ? operand.count * operand.element_bytes : 0);
    }
  }

  std::optional<std::string> run_checked() override {
    const int64_t* dims = workload_.description().dims;
    std::vector<void*> operands = workload_.for_checking().addresses();
    std::vector<GuardedBuffer> only_for_checking;
    for (const HonePacking& packing : packings_) {
      const bool cold = cold_bytes_.at(packing.operand) > 0;
      const GuardedBuffer& packed = (cold ? only_for_checking : packed_)
                                        .emplace_back(packing.packed_bytes, HONE_ALIGNMENT, "its packed weights");
      Launcher(packing.kernel, bench_.pool(threads_), threads_)
          .run({operands[packing.operand], packed.data()}, dims);
      packed.make_read_only();
      operands[packing.operand] = timed_[packing.operand] = packed.data();
      if (cold) cold_bytes_[packing.operand] = packing.packed_bytes;
    }
    const Launcher launcher(kernel_, bench_.pool(threads_), threads_);
    const int32_t status = launcher.run(operands, dims);
    return launcher.scratch_is_intact() ? describe_status(status) : "it wrote outside its scratch";
  }

  void run_timed() override {
    int64_t bytes = 0;
    for (const int64_t each : cold_bytes_) bytes += hone_aligned(each);
    auto* weights =
        static_cast<std::byte*>(bench_.cold_weights(bytes, workload_.description().model_weight_bytes));
    for (size_t i = 0; i < timed_.size(); ++i) {
      if (cold_bytes_[i] > 0) timed_[i] = std::exchange(weights, weights + hone_aligned(cold_bytes_[i]));
    }
    std::byte* shared = bench_.scratch(kernel_->shared_bytes + kernel_->local_bytes * threads_);
    hone_pool_run(bench_.pool(threads_), kernel_, timed_.data(), workload_.description().dims, shared,
                  shared + kernel_->shared_bytes, kernel_->local_bytes);
  }

 private:
  std::optional<SharedObject> object_;
  std::span<const HonePacking> packings_;
  const Workload& workload_;
  Bench& bench_;
  int threads_;
  const HoneKernel* kernel_;
  std::vector<void*> timed_;
  std::vector<int64_t> cold_bytes_;  // For each operand; 0 unless any floats may stand in for it.
  std::vector<GuardedBuffer> packed_;
};

class LibrarySubject : public Subject {
 public:
  LibrarySubject(const Library& library, const Workload& workload, int threads)
      : object_(SharedObject::from_file(library.path)),
        workload_(workload),
        run_(reinterpret_cast<Run>(object_.symbol(library.name + "_run"))),
        session_(nullptr, reinterpret_cast<void (*)(void*)>(object_.symbol(library.name + "_destroy"))) {
    void* session = nullptr;
    const int status =
        reinterpret_cast<int (*)(int, void**)>(object_.symbol(library.name + "_create"))(threads, &session);
    if (const std::optional<std::string> fault = describe_status(status)) throw failure(*fault);
    session_.reset(session);
  }

  std::optional<std::string> run_checked() override { return describe_status(run(workload_.for_checking())); }
  void run_timed() override { run(workload_.for_timing()); }

 private:
  using Run = int (*)(void*, void* const*, void* const*, const int64_t*);

  int run(const Operands& operands) {
    const std::vector<void*> all = operands.addresses();
    return run_(session_.get(), all.data(), all.data() + workload_.input_count(),
                workload_.description().dims);
  }

  SharedObject object_;
  const Workload& workload_;
  Run run_;
  std::unique_ptr<void, void (*)(void*)> session_;
};

}  // namespace

HonePool* Bench::pool(int threads) {
  if (threads != threads_) pool_.reset(hone_pool_create(threads));
  threads_ = pool_ ? threads : 0;
  if (!pool_) throw failure("cannot start " + std::to_string(threads) + " threads");
  return pool_.get();
}

std::byte* Bench::scratch(int64_t bytes) {
  if (bytes > scratch_bytes_ || !scratch_) {
    scratch_bytes_ = bytes + (int64_t{4} << 20);
    scratch_.reset(hone_allocate_arena(scratch_bytes_));
    if (!scratch_) throw failure("the device has no memory for " + std::to_string(bytes) + " bytes");
  }
  return reinterpret_cast<std::byte*>(scratch_.get());
}

void* Bench::cold_weights(int64_t bytes, int64_t model_bytes) {
  const int64_t cycle = std::max(bytes, hone_aligned(std::min(model_bytes, kMostRingBytes)));
  if (bytes > 0 && cycle > std::ssize(ring_.bytes())) {
    ring_ = GuardedBuffer(cycle, HONE_ALIGNMENT, "its weights");
    auto* values = reinterpret_cast<float*>(ring_.data());
    for (int64_t i = 0; i < cycle / 4; ++i)
      values[i] = static_cast<float>(hone_trial_value(0, i, -0.05, 0.05, 0));
    ring_.make_read_only();
  }
  if (next_ + bytes > cycle) next_ = 0;
  return ring_.data() + std::exchange(next_, next_ + bytes);
}

std::unique_ptr<Subject> load_reference(const Workload& workload, Bench& bench, int threads) {
  const HoneCandidate reference{HONE_TRIAL_ABI, workload.description().reference};
  return std::make_unique<KernelSubject>(std::nullopt, reference, workload, bench, threads);
}

std::unique_ptr<Subject> load_entry(const Entry& entry, const Workload& workload, Bench& bench, int threads) {
  if (const auto* library = std::get_if<Library>(&entry))
    return std::make_unique<LibrarySubject>(*library, workload, threads);
  SharedObject object = SharedObject::from_bytes(std::get<Candidate>(entry).object);
  const auto* candidate = static_cast<HoneCandidate*>(object.symbol("hone_candidate"));
  if (candidate->abi != HONE_TRIAL_ABI) throw failure("it is from another version of hone");
  return std::make_unique<KernelSubject>(std::move(object), *candidate, workload, bench, threads);
}

}  // namespace hone::runner
