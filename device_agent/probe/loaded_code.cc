#include "device_agent/probe/loaded_code.h"

#include "support/error.h"

namespace hone {

Pointer LoadedCode::symbol(const std::string& name) const {
  const Pointer address = find(name);
  if (address == 0) throw failure("it has no symbol " + name);
  return address;
}

LoadedModel::LoadedModel(Probe& probe, const std::string& path, std::string name)
    : probe_(probe),
      name_(std::move(name)),
      code_(probe, probe.load_file(path)),
      destroy_(function("destroy")),
      profile_(function("profile")) {}

LoadedModel::~LoadedModel() {
  try {
    probe_.call(destroy_, {session_});
  } catch (const Error&) {
    // The session died with the probe.
  }
}

int32_t LoadedModel::create_session(int threads) {
  const GuardedBuffer result(probe_, sizeof(Pointer), {sizeof(Pointer)}, "the session");
  const int32_t status =
      probe_.call(function("create"), {static_cast<uint64_t>(threads), result.address()}).status();
  session_ = probe_.read_records(result.address(), "a")[0];
  return status;
}

void LoadedModel::bind(const std::vector<Pointer>& ports, int64_t inputs, Pointer dims) {
  const std::vector<std::byte> table = probe_.pack(ports);
  ports_ = GuardedBuffer(probe_, std::ssize(table), {sizeof(Pointer)}, "the list of tensors");
  probe_.write(ports_.address(), table);
  outputs_ = ports_.address() + inputs * probe_.address_bytes();
  dims_ = dims;
}

Probe::Outcome LoadedModel::advance() {
  return probe_.call(function("run"), {session_, ports_.address(), outputs_, dims_});
}

Probe::Outcome LoadedModel::run(Probe::Times times, Pointer step_times) {
  return probe_.call(profile_, {session_, ports_.address(), outputs_, dims_, step_times}, times);
}

// A library that an older hone built has only NAME_error.
std::string LoadedModel::explain(int32_t status) {
  const auto code = static_cast<uint64_t>(status);
  const Pointer in_full = code_.find(name_ + "_explain");
  return probe_.read_text(
      (in_full != 0 ? probe_.call(in_full, {session_, code}) : probe_.call(function("error"), {code})).value);
}

}  // namespace hone
