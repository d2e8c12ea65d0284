#include "rpc_server/compiling/compilers.h"

#include <algorithm>

#include "support/error.h"
#include "support/host.h"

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

Compilers::Compilers(std::filesystem::path program, int64_t memory_bytes)
    : program_(std::move(program)),
      machine_bytes_(usable_memory()),
      memory_bytes_(memory_bytes > 0 ? memory_bytes : machine_bytes_),
      cores_(usable_cores()),
      free_cores_(cores_) {}

// A worker takes about three times its model's size while it imports it. Twice as many workers as cores keep
// the cores busy while some of the jobs have nothing to compile.
int64_t Compilers::workers_for(int64_t model_bytes) const {
  const int64_t models = std::max<int64_t>(models_, 1);
  const int64_t fit = machine_bytes_ / 8 / models / std::max<int64_t>(model_bytes, 1);
  return std::clamp<int64_t>(std::min((2 * cores_ + models - 1) / models, fit), 1, cores_);
}

}  // namespace hone
