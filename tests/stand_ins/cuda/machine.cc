#include "tests/stand_ins/cuda/machine.h"

#include <cstdlib>
#include <iostream>

#include "runtime/cuda/driver.h"
#include "support/text.h"

namespace hone::stand_in {

void require(bool holds, const std::string& rule) {
  if (holds) return;
  std::cerr << "a rule of the driver is broken: " << rule << "\n";
  std::abort();
}

int& capture_mode() {
  thread_local int mode = 0;
  return mode;
}

bool Machine::is_pinned(const void* memory) const {
  const auto next = pinned.upper_bound(memory);
  return next != pinned.begin() && memory <= &std::prev(next)->second.back();
}

Machine::Machine(const std::string& settings)
    : settings_{{"gpus", "1"},         {"capability", "80"}, {"version", "12040"}, {"memory", "4000000000"},
                {"failing_call", "0"}, {"failure", "999"},   {"refused", ""},      {"faulty", ""},
                {"cubins", "0"}} {
  for (const std::string& setting : split(settings, ",")) {
    if (!setting.empty())
      settings_.at(setting.substr(0, setting.find('='))) = setting.substr(setting.find('=') + 1);
  }
}

bool Machine::is_marked(const std::string& setting, const std::string& ptx) const {
  const std::string& mark = settings_.at(setting);
  return !mark.empty() && ptx.find(".entry kernel_0") != std::string::npos &&
         ptx.find(mark) != std::string::npos;
}

int Machine::submit(void* handle, Work work) {
  Stream& own = stream(handle);
  if (own.capture) {
    own.capture->push_back(std::move(work));
  } else {
    own.waiting.push_back(std::move(work));
  }
  return 0;
}

int Machine::drain(void* handle) {
  Stream& own = stream(handle);
  require(!own.capture, "nothing waits for a stream that is capturing");
  for (; !own.waiting.empty(); own.waiting.pop_front()) {
    if (sticky_error == 0) sticky_error = own.waiting.front()();
  }
  return sticky_error;
}

void Machine::drain_all() {
  require_no_capture();
  drain(nullptr);
  for (auto& [handle, object] : objects_) {
    if (std::holds_alternative<Stream>(object) && !stream(handle).capture) drain(handle);
  }
}

void Machine::require_no_capture() {
  for (auto& [handle, object] : objects_) {
    const auto* own = std::get_if<Stream>(&object);
    require(own == nullptr || !own->capture || capture_mode() == HONE_CU_STREAM_CAPTURE_MODE_RELAXED,
            "during a capture, only a thread in the relaxed mode allocates, frees or waits");
  }
}

}  // namespace hone::stand_in
