#include "device_agent/probe/probe.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "device_agent/probe/guarded_buffer.h"
#include "support/error.h"
#include "support/files.h"

namespace hone {
namespace {

using Bytes = std::span<const std::byte>;

constexpr int kShellsSignalBase = 128;
constexpr size_t kPageBytes = 4096;

ProbeCommand command_of(ProbeOperation operation, std::initializer_list<uint64_t> arguments) {
  ProbeCommand command{.operation = operation};
  std::ranges::copy(arguments, std::begin(command.arguments));
  return command;
}

std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }
Bytes with_nul(const std::string& text) { return std::as_bytes(std::span(text.c_str(), text.size() + 1)); }

// If a signal kills the probe, both adb and the probe exit as a shell would: with 128 plus the signal.
ProbeDeath death_of(Subprocess& process) {
  const Ending ending = process.wait_until(after(5.0)).value_or(Ending{1});
  const int relayed = ending.status - kShellsSignalBase;
  std::string detail = process.errors().substr(0, PROBE_ERROR_BYTES);
  detail.erase(detail.find_last_not_of("\r\n") + 1);
  return {relayed > 0 && relayed < NSIG ? relayed : ending.signal, 0,
          detail.empty() ? "the probe " + to_string(ending) : detail};
}

}  // namespace

Probe::Probe(const std::vector<std::string>& command, Mourner mourner) : mourner_(std::move(mourner)) {
  if (command.empty()) return;
  process_.emplace(command, SpawnOptions{.capture_errors = true});
  traits_ = ask(PROBE_DESCRIBE);
}

std::optional<ProbeDeath> Probe::send(const ProbeCommand& command, Bytes in, std::span<std::byte> out,
                                      ProbeReply& reply) {
  std::string bytes(as_text(std::as_bytes(std::span(&command, 1))));
  process_->write(bytes.append(as_text(in)));
  if (process_->read(sizeof(reply), bytes) != Transfer::done) return death_of(*process_);
  std::memcpy(&reply, bytes.data(), sizeof(reply));
  if (reply.signal >= NSIG) return ProbeDeath{.detail = "the probe's answer is garbled: " + bytes};
  if (reply.signal != 0) {
    const auto signal = static_cast<int>(reply.signal);
    return ProbeDeath{signal, reply.value, "the code " + to_string(Ending{.signal = signal})};
  }
  if (process_->read(out.size(), bytes) != Transfer::done) return death_of(*process_);
  std::ranges::copy(std::as_bytes(std::span(bytes)), out.begin());
  return {};
}

ProbeReply Probe::exchange(ProbeCommand command, Bytes in, std::span<std::byte> out) {
  ensure(std::max(in.size(), out.size()) <= PROBE_MOST_BYTES, "a probe's command fits its buffers");
  command.in_bytes = in.size();
  command.out_bytes = out.size();
  const auto* given = reinterpret_cast<const char*>(in.data());
  auto* taken = reinterpret_cast<char*>(out.data());
  if (is_here() && !gpu_) return probe_obey(&command, given, taken);
  ProbeReply reply{};
  try {
    if (!death_ && gpu_) return gpu_->obey(command, given, taken);
  } catch (const CudaError& error) {
    death_ = {.detail = error.what(), .is_of_gpu = true};
  }
  if (!death_) death_ = send(command, in, out, reply);
  if (!death_) return reply;
  if (mourner_) mourner_(*death_);
  throw failure(death_->detail);
}

double Probe::cost_of(uint64_t elapsed) const {
  return static_cast<double>(elapsed) / (has(PROBE_COUNTS) && has(PROBE_IS_HEXAGON) ? 1000 : 1);
}

uint64_t Probe::ask(ProbeOperation operation, std::initializer_list<uint64_t> arguments) {
  return exchange(command_of(operation, arguments), {}, {}).value;
}

void Probe::release(ProbeOperation operation, std::initializer_list<uint64_t> arguments) noexcept {
  try {
    exchange(command_of(operation, arguments), {}, {});
  } catch (const Error&) {
    // A dead probe has nothing left to release.
  }
}

void Probe::write(Pointer address, Bytes bytes) {
  for (size_t done = 0; done < bytes.size(); done += PROBE_MOST_BYTES) {
    const Bytes piece = bytes.subspan(done, std::min<size_t>(bytes.size() - done, PROBE_MOST_BYTES));
    fill(address + done, piece.size(), piece);
  }
}

void Probe::fill(Pointer address, uint64_t bytes, Bytes pattern) {
  if (bytes > 0) exchange(command_of(PROBE_FILL, {address, bytes}), pattern, {});
}

void Probe::fill(Pointer address, uint64_t bytes, std::byte value) {
  fill(address, bytes, std::vector(kPageBytes, value));
}

void Probe::read(Pointer address, std::span<std::byte> bytes) {
  for (size_t done = 0; done < bytes.size(); done += PROBE_MOST_BYTES) {
    exchange(command_of(PROBE_READ, {address + done}), {},
             bytes.subspan(done, std::min<size_t>(bytes.size() - done, PROBE_MOST_BYTES)));
  }
}

std::string Probe::read_text(Pointer address) {
  for (std::string text;;) {
    std::string piece(kPageBytes - (address + text.size()) % kPageBytes, '\0');
    read(address + text.size(), std::as_writable_bytes(std::span(piece)));
    const size_t end = piece.find('\0');
    text.append(piece, 0, end);
    if (end != std::string::npos) return text;
  }
}

std::vector<std::byte> Probe::pack(std::span<const Pointer> addresses) const {
  std::vector<std::byte> bytes(addresses.size() * address_bytes());
  for (size_t i = 0; i < addresses.size(); ++i)
    std::memcpy(&bytes[i * address_bytes()], &addresses[i], address_bytes());
  return bytes;
}

std::vector<uint64_t> Probe::read_records(Pointer address, std::string_view fields, int64_t count) {
  if (count < 0 || count > PROBE_MOST_BYTES) throw failure("it describes itself wrongly");
  std::vector<std::pair<size_t, size_t>> places;
  size_t end = 0;
  const auto align = [&](size_t size) { return end = (end + size - 1) / size * size; };
  for (int64_t record = 0; record < count; ++record) {
    for (const char field : fields) {
      const size_t size = field == 'a' ? address_bytes() : sizeof(uint64_t);
      places.emplace_back(align(size), size);
      end += size;
    }
    align(sizeof(uint64_t));
  }
  std::vector<std::byte> bytes(end);
  read(address, bytes);
  std::vector<uint64_t> values;
  for (const auto& [place, size] : places) std::memcpy(&values.emplace_back(), &bytes[place], size);
  return values;
}

Pointer Probe::open(const ProbeCommand& command, const std::string& path) {
  std::array<char, PROBE_ERROR_BYTES + 1> error{};
  const Pointer handle =
      exchange(command, with_nul(path), std::as_writable_bytes(std::span(error).first<PROBE_ERROR_BYTES>()))
          .value;
  if (handle == 0 && error.data() == std::string_view(PROBE_NO_ROOM)) throw NoRoom(PROBE_NO_ROOM);
  if (handle == 0) throw failure(std::string("it does not load: ") + error.data());
  return handle;
}

Pointer Probe::load(std::string_view object) {
  if (is_here())
    return open(command_of(PROBE_LOAD, {reinterpret_cast<Pointer>(object.data()), object.size()}), "");
  const GuardedBuffer copy(*this, std::ssize(object), {.alignment = kPageBytes}, "the code");
  write(copy.address(), std::as_bytes(std::span(object)));
  return open(command_of(PROBE_LOAD, {copy.address(), object.size()}), "");
}

Pointer Probe::load_file(const std::string& path) {
  return is_here() ? open(command_of(PROBE_LOAD_FILE, {}), path) : load(read_file(path));
}

Pointer Probe::find_symbol(Pointer handle, const std::string& name) {
  return exchange(command_of(PROBE_SYMBOL, {handle}), with_nul(name), {}).value;
}

void Probe::prepare(Pointer kernel) {
  try {
    if (gpu_) gpu_->prepare(reinterpret_cast<const HoneGpuKernel*>(kernel));
  } catch (const CudaError& error) {
    if (error.result == HONE_CUDA_ERROR_OUT_OF_MEMORY) throw NoRoom(PROBE_NO_ROOM);
    throw;
  }
}

// While a command travels to a remote probe, the probe's threads fall asleep and its clock frequency may
// drop. So a remote timing starts with a warm-up run.
Probe::Outcome Probe::repeat(ProbeCommand command, Bytes in, Times times) {
  command.times = times.value_or(1);
  command.warm_ups = !is_here() && times ? 1 : 0;
  const ProbeReply reply = exchange(command, in, {});
  return {reply.value, cost_of(reply.elapsed)};
}

Probe::Outcome Probe::call(Pointer function, std::initializer_list<uint64_t> arguments, Times times) {
  ProbeCommand command = command_of(PROBE_CALL, {function});
  std::ranges::copy(arguments, std::begin(command.arguments) + 1);
  return repeat(command, {}, times);
}

Probe::Outcome Probe::run(const Run& run, Times times) {
  const uint64_t table_bytes = run.operands.at(0).size() * address_bytes();
  std::vector<Pointer> tables;
  for (const std::vector<Pointer>& table : run.operands) {
    if (tables.size() * address_bytes() + table_bytes > PROBE_MOST_BYTES) break;
    tables.insert(tables.end(), table.begin(), table.end());
  }
  return repeat(command_of(PROBE_RUN, {run.kernel, run.dims, run.shared, run.local, table_bytes,
                                       run.counts_longest_parts ? 1U : 0U, run.activations}),
                pack(tables), times);
}

}  // namespace hone
