#include "rpc_server/compiling/compilers.h"

#include <algorithm>

#include "support/error.h"
#include "support/host.h"
#include "support/sandbox.h"

namespace hone {

Compilers::Core::Core(Compilers& compilers, const std::stop_token& stop) : compilers_(compilers) {
  std::unique_lock lock(compilers_.mutex_);
  if (compilers_.free_cores_ > 0) {
    --compilers_.free_cores_;
    return;
  }
  Waiter waiter;
  compilers_.waiters_.push_back(&waiter);
  if (waiter.changed.wait(lock, stop, [&] { return waiter.has_core; })) return;
  compilers_.waiters_.remove(&waiter);
  throw interruption();
}

Compilers::Core::~Core() {
  const std::scoped_lock lock(compilers_.mutex_);
  if (compilers_.waiters_.empty()) {
    ++compilers_.free_cores_;
    return;
  }
  compilers_.waiters_.front()->has_core = true;
  compilers_.waiters_.front()->changed.notify_all();
  compilers_.waiters_.pop_front();
}

Compilers::Compilers(WorkerOptions options)
    : options_(std::move(options)),
      machine_bytes_(usable_memory()),
      cores_(usable_cores()),
      free_cores_(cores_) {
  if (options_.memory_bytes == 0) options_.memory_bytes = machine_bytes_;
  if (options_.must_confine && !kernel_has_landlock())
    throw bad_input(
        "this kernel has no Landlock (Linux 5.13), so a model that subverts the compiler could read the "
        "tokens and other users' models; --allow-unconfined accepts that");
}

// A worker takes about three times its model's size while it imports it. Twice as many workers as cores keep
// the cores busy while some of the jobs have nothing to compile.
int64_t Compilers::workers_for(int64_t model_bytes) const {
  const int64_t models = std::max<int64_t>(models_, 1);
  const int64_t fit = machine_bytes_ / 8 / models / std::max<int64_t>(model_bytes, 1);
  return std::clamp<int64_t>(std::min((2 * cores_ + models - 1) / models, fit), 1, cores_);
}

}  // namespace hone
