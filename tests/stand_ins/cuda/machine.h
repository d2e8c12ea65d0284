// Inside this folder: what the stand-in driver knows.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

namespace hone::stand_in {

using Work = std::function<int()>;

struct Stream {
  std::deque<Work> waiting;
  std::optional<std::vector<Work>> capture;
};
struct Event {
  std::shared_ptr<std::optional<double>>
      time;  // Null until it is recorded, and empty until the stream gets there.
};
struct Graph {
  std::vector<Work> work;
  void* last_node = nullptr;
};
struct Replay : Graph {};
struct Function {
  void* entry = nullptr;
  size_t parameters = 0;
  unsigned most_shared_bytes = 48 << 10;
  bool is_faulty = false;
};
struct Module {
  void* code = nullptr;
  bool is_faulty = false;
  std::vector<void*> functions;
};

void require(bool holds, const std::string& rule);

// The calling thread's.
int& capture_mode();

class Machine {
 public:
  explicit Machine(const std::string& settings);

  int64_t number(const std::string& name) const { return std::stoll(settings_.at(name)); }
  bool is_marked(const std::string& setting, const std::string& ptx) const;

  template <typename Kind>
  void* add(Kind object) {
    void* handle = new_handle();
    objects_.emplace(handle, std::move(object));
    return handle;
  }
  template <typename Kind>
  Kind& get(void* handle) {
    require(objects_.contains(handle) && std::holds_alternative<Kind>(objects_.at(handle)),
            "a handle is alive, and of its kind");
    return std::get<Kind>(objects_.at(handle));
  }
  template <typename Kind>
  int remove(void* handle) {
    get<Kind>(handle);
    objects_.erase(handle);
    return 0;
  }

  Stream& stream(void* handle) { return handle == nullptr ? legacy_ : get<Stream>(handle); }
  int submit(void* handle, Work work);
  int drain(void* handle);
  // As freeing anything does.
  void drain_all();
  void require_no_capture();
  int64_t held() const { return std::ssize(objects_) + std::ssize(allocations) + std::ssize(pinned); }
  bool is_pinned(const void* memory) const;
  void* new_handle() { return &numbers_.emplace_back(); }

  bool is_started = false;
  int sticky_error = 0;
  bool cleanup_failed = false;
  std::map<int, int> retains;  // By device. A context is the address of its entry.
  std::map<uint64_t, size_t> allocations;
  std::map<const void*, std::vector<char>> pinned;
  std::map<std::string, int64_t> counts;

 private:
  std::map<std::string, std::string> settings_;
  std::deque<char> numbers_;  // Their addresses are the handles, so none is ever used again.
  std::map<void*, std::variant<Stream, Event, Graph, Replay, Function, Module>> objects_;
  Stream legacy_;
};

}  // namespace hone::stand_in
