// The runner's client for a probe. protocol.h says what a probe is.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "device_agent/probe/gpu_probe.h"
#include "device_agent/probe/protocol.h"
#include "support/error.h"
#include "support/subprocess.h"

namespace hone {

// An address in the probe's memory.
using Pointer = uint64_t;

// The device lacks memory, space or threads, through no fault of the code that it was given.
struct NoRoom : Error {
  explicit NoRoom(const std::string& message) : Error(Fault::failure, message) {}
};

struct ProbeDeath {
  int signal = 0;  // 0 if the connection to the probe was lost, or the probe could not start.
  Pointer address = 0;
  std::string detail;
  bool is_of_gpu = false;  // The CUDA context has failed. There is no signal.
};

class Probe {
 public:
  // Called as soon as the probe dies, and may end the program. If it returns, the call in progress throws.
  using Mourner = std::function<void(const ProbeDeath&)>;

  // How many times to run code for a timing, perhaps after a warm-up. If empty, the code runs exactly once.
  using Times = std::optional<int>;

  struct Outcome {
    uint64_t value = 0;
    double cost = 0;  // The total over all runs: nanoseconds, or an emulator's packets or instructions.

    int32_t status() const { return static_cast<int32_t>(value); }
  };

  struct Run {
    Pointer kernel = 0;
    Pointer dims = 0;
    Pointer shared = 0;
    Pointer local = 0;
    std::vector<std::vector<Pointer>> operands;  // Operand tables. Successive runs cycle through them.
    bool counts_longest_parts = false;
    Pointer activations = 0;  // A ProbeActivations, if any.
  };

  // With no command, the probe runs in this process, which may have only one such probe.
  explicit Probe(const std::vector<std::string>& command = {}, Mourner mourner = {});
  // In this process, for a GPU whose context is current.
  Probe(const Gpu& gpu, Mourner mourner) : gpu_(gpu), mourner_(std::move(mourner)), traits_(0) {}

  bool has(ProbeTrait trait) const { return (traits_ & trait) != 0; }
  bool is_here() const { return !process_; }
  bool is_gpu() const { return gpu_.has_value(); }
  int64_t address_bytes() const { return has(PROBE_IS_HEXAGON) ? 4 : 8; }
  // Converts a time from the probe's clock to the unit of costs.
  double cost_of(uint64_t elapsed) const;

  uint64_t ask(ProbeOperation operation, std::initializer_list<uint64_t> arguments = {});
  // `ask` for destructors: never throws. If the probe has died, the next call reports that.
  void release(ProbeOperation operation, std::initializer_list<uint64_t> arguments) noexcept;

  void write(Pointer address, std::span<const std::byte> bytes);
  void fill(Pointer address, uint64_t bytes, std::span<const std::byte> pattern);
  void fill(Pointer address, uint64_t bytes, std::byte value);
  void read(Pointer address, std::span<std::byte> bytes);
  std::string read_text(Pointer address);
  // Encodes addresses as an array of the device's pointers, which have 4 bytes on Hexagon.
  std::vector<std::byte> pack(std::span<const Pointer> addresses) const;

  // Reads an array of `count` structs. `fields` has a letter for each field: `n` for a 64-bit number, and `a`
  // for a pointer.
  std::vector<uint64_t> read_records(Pointer address, std::string_view fields, int64_t count = 1);

  // These return a handle, or throw the loader's error.
  Pointer load(std::string_view object);
  Pointer load_file(const std::string& path);
  Pointer find_symbol(Pointer handle, const std::string& name);
  // Call this before a kernel's first run. Throws if a GPU's driver rejects the kernel.
  void prepare(Pointer kernel);

  Outcome call(Pointer function, std::initializer_list<uint64_t> arguments, Times times = {});
  Outcome run(const Run& run, Times times = {});

 private:
  ProbeReply exchange(ProbeCommand command, std::span<const std::byte> in, std::span<std::byte> out);
  std::optional<ProbeDeath> send(const ProbeCommand& command, std::span<const std::byte> in,
                                 std::span<std::byte> out, ProbeReply& reply);
  Outcome repeat(ProbeCommand command, std::span<const std::byte> in, Times times);
  Pointer open(const ProbeCommand& command, const std::string& path);

  std::optional<Subprocess> process_;
  std::optional<GpuProbe> gpu_;
  Mourner mourner_;
  std::optional<ProbeDeath> death_;
  uint64_t traits_ = PROBE_HAS_GUARDS;
};

}  // namespace hone
