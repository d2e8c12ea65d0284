// Inside this folder: batches that are under way at once, each on a thread of its own.
//
// One mutex (the turn) guards all of the search's state, like Python's GIL. A batch releases it while it
// builds or measures, and the thread that made the Lanes releases it while it waits.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

namespace hone::tuner {

class Lanes {
 public:
  // `width` says how many batches may be under way now.
  explicit Lanes(std::function<int64_t()> width) : width_(std::move(width)) { turn_.lock(); }
  Lanes(const Lanes&) = delete;
  Lanes& operator=(const Lanes&) = delete;
  ~Lanes();

  void start(std::function<void()> batch);
  int64_t under_way() const { return under_way_; }

  // The waits rethrow the first exception that a batch threw.
  void wait_for_room();
  bool wait_for_one();  // False if none was under way.
  void wait_for_all();

  // Releases the turn while `work` runs.
  void aside(const std::function<void()>& work);

 private:
  void wait_until(const std::function<bool()>& done);

  std::function<int64_t()> width_;
  std::mutex turn_;
  std::condition_variable_any changed_;
  std::list<std::jthread> running_;
  std::list<std::jthread> ended_;
  int64_t under_way_ = 0;
  std::exception_ptr error_;
};

}  // namespace hone::tuner
