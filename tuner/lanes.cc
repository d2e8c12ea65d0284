#include "tuner/lanes.h"

namespace hone::tuner {

Lanes::~Lanes() {
  changed_.wait(turn_, [&] { return under_way_ == 0; });
  turn_.unlock();
}

void Lanes::start(std::function<void()> batch) {
  ended_.clear();
  const auto thread = running_.emplace(running_.end());
  *thread = std::jthread([this, thread, batch = std::move(batch)] {
    const std::scoped_lock lock(turn_);
    try {
      if (!error_) batch();
    } catch (...) {
      if (!error_) error_ = std::current_exception();
    }
    ended_.splice(ended_.end(), running_, thread);
    --under_way_;
    changed_.notify_all();
  });
  ++under_way_;
}

// This polls, because the width can grow without any batch ending, as when a device connects.
void Lanes::wait_until(const std::function<bool()>& done) {
  while (!error_ && !done()) changed_.wait_for(turn_, std::chrono::milliseconds(20));
  if (error_) std::rethrow_exception(error_);
}

void Lanes::wait_for_room() {
  wait_until([&] { return under_way_ == 0 || under_way_ < width_(); });
}

bool Lanes::wait_for_one() {
  const int64_t before = under_way_;
  wait_until([&] { return before == 0 || under_way_ < before; });
  return before > 0;
}

void Lanes::wait_for_all() {
  wait_until([&] { return under_way_ == 0; });
}

void Lanes::aside(const std::function<void()>& work) {
  changed_.notify_all();
  turn_.unlock();
  const std::unique_ptr<std::mutex, void (*)(std::mutex*)> retake(&turn_,
                                                                  [](std::mutex* turn) { turn->lock(); });
  work();
}

}  // namespace hone::tuner
