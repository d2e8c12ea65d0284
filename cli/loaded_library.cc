#include "cli/loaded_library.h"

#include <elf.h>

#include <algorithm>
#include <fstream>

#include "compiler/library/compilation.h"
#include "gpu_emulator/driver.h"
#include "runtime/cpu.h"
#include "runtime/kernel_abi.h"
#include "support/error.h"
#include "support/text.h"

namespace hone::cli {
namespace {

namespace fs = std::filesystem;

fs::path find_library(const fs::path& place) {
  if (!fs::exists(place)) throw bad_input("there is no folder " + place.string());
  if (!fs::is_directory(place)) {
    if (place.extension() == ".json") return place.parent_path() / ("lib" + place.stem().string() + ".so");
    if (place.extension() == ".so" && place.stem().string().starts_with("lib")) return place;
    throw bad_input(place.string() + " is not a library's folder; `hone build MODEL -o DIR` makes one");
  }
  std::vector<std::string> found;
  for (const fs::path& file : fs::directory_iterator(place)) {
    if (file.extension() == ".json" && fs::exists(find_library(file))) found.push_back(find_library(file));
  }
  if (found.size() == 1) return found[0];
  std::ranges::sort(found);
  throw bad_input(place.string() + (found.empty()
                                        ? " holds no hone library"
                                        : " holds several libraries; name one of " + list_in_words(found)));
}

// Also rejects a truncated file, which the dynamic loader would map and then crash on.
template <typename Header>
Header header_of(const fs::path& file) {
  Header header{};
  if (!std::ifstream(file, std::ios::binary).read(reinterpret_cast<char*>(&header), sizeof(header)) ||
      fs::file_size(file) < header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize) {
    throw bad_input(file.string() + " is missing, truncated or no library");
  }
  return header;
}

// The target whose emulator runs the library, if it is to be emulated.
std::optional<Target> choose_emulation(const fs::path& file, bool is_for_dsp, bool emulate) {
  const bool is_arm = header_of<Elf64_Ehdr>(file).e_machine == EM_AARCH64;
  const bool host_is_arm = (hone_cpu_features() & HONE_CPU_AARCH64) != 0;
  if (emulate && is_arm) return parse_target(is_for_dsp ? "hexagon-v66" : "aarch64-linux+i8mm");
  if (is_arm == host_is_arm) return {};
  throw bad_input(file.string() + " is for " +
                  (is_for_dsp ? "Hexagon"
                   : is_arm   ? "Arm64"
                              : "x86-64") +
                  ", and this machine is not; " + (is_arm ? "add --emulate, or " : "") +
                  "build it with --target host");
}

}  // namespace

LoadedLibrary::LoadedLibrary(const fs::path& place, int threads, bool emulate) {
  const fs::path front = find_library(place);
  fs::path file = front;
  const std::string name = file.stem().string().substr(3);
  const fs::path skeleton = file.parent_path() / kernels_file(name, true);
  if (const std::optional<Target> target = choose_emulation(file, fs::exists(skeleton), emulate)) {
    if (target->is_hexagon()) header_of<Elf32_Ehdr>(file = skeleton);
    emulator_.emplace(*target);
  }
  probe_.emplace(emulator_ ? emulator_->command() : std::vector<std::string>());
  try {
    model_.emplace(*probe_, fs::absolute(file), name);
  } catch (const Error& error) {
    throw bad_input(file.string() + " was renamed, is for another system, or is not hone's: " + error.what());
  }
  const std::string manifest = probe_->read_text(probe_->call(model_->function("manifest"), {}).value);
  if (file == skeleton && read_file(front).find(manifest) == std::string::npos)
    throw bad_input(skeleton.string() + " and " + front.string() + " are from different builds");
  manifest_ = parse_manifest(manifest);
  if (emulator_ && parse_target(manifest_.target).is_hexagon() != probe_->has(PROBE_IS_HEXAGON))
    throw bad_input(skeleton.string() + " is missing, and has the library's kernels");
  if (emulator_ && parse_target(manifest_.target).is_gpu())
    throw bad_input(file.string() + " is for " + manifest_.target +
                    " in an Arm64 machine, and --emulate cannot be both at once; a CUDA target for x86-64 "
                    "has the same kernels");
  emulates_gpu_ = emulate && !emulator_;
  if (emulates_gpu_ && !parse_target(manifest_.target).is_gpu())
    throw bad_input(file.string() + " is for x86-64, and --emulate is for Arm64, Hexagon and CUDA");
  if (emulates_gpu_)
    probe_->call(model_->function("use_driver"), {reinterpret_cast<Pointer>(&ptx::find_call)});
  check(model_->create_session(threads));
}

void LoadedLibrary::require_costs() const {
  if (emulates_gpu_) throw bad_input(kGpuHasNoCosts);
  if (emulator_) emulator_->require_counts();
}

void LoadedLibrary::check(int status) {
  if (status == HONE_OK) return;
  if (status == HONE_GPU_FAILED && emulates_gpu_)
    throw failure("the emulated GPU failed: " + ptx::last_fault());
  const std::string more = status == HONE_UNSUPPORTED_DEVICE ? "; it is for " + manifest_.target
                           : status == HONE_NO_DRIVER || status == HONE_NO_GPU
                               ? "; `hone run --emulate` needs no GPU"
                               : "";
  throw Error(status == HONE_NO_MEMORY || status == HONE_GPU_FAILED ? Fault::failure : Fault::bad_input,
              model_->explain(status) + more);
}

Pointer LoadedLibrary::place(std::span<const std::byte> bytes) {
  const Pointer address =
      buffers_.emplace_back(*probe_, std::ssize(bytes), Placement{HONE_ALIGNMENT}, "a tensor").address();
  probe_->write(address, bytes);
  return address;
}

void LoadedLibrary::set_inputs(const Inputs& inputs) {
  has_made_up_inputs_ = inputs.are_made_up;
  outputs_.clear();
  buffers_.clear();
  std::vector<Pointer> ports;
  for (const Tensor& input : inputs.tensors) ports.push_back(place(input.bytes()));
  const Pointer dims = place(std::as_bytes(std::span(inputs.dims)));
  make_outputs(dims, ports);
  model_->bind(ports, std::ssize(inputs.tensors), dims);
  step_times_ = place(std::vector<std::byte>(manifest_.steps.size() * sizeof(int64_t)));
}

void LoadedLibrary::make_outputs(Pointer dims, std::vector<Pointer>& ports) {
  for (const Manifest::Port& output : manifest_.outputs) {
    std::vector<int64_t> shape(output.shape.size());
    const Pointer extents = place(std::as_bytes(std::span(shape)));
    check(probe_->call(model_->function("output_shape"), {outputs_.size(), dims, extents}).status());
    probe_->read(extents, std::as_writable_bytes(std::span(shape)));
    outputs_.emplace_back(ports.emplace_back(place(Tensor(output.dtype, shape).bytes())), shape);
  }
}

double LoadedLibrary::run(std::vector<double>* steps) {
  std::vector<uint64_t> times(steps != nullptr ? manifest_.steps.size() : 0);
  probe_->write(step_times_, std::as_bytes(std::span(times)));
  const Probe::Outcome outcome = steps != nullptr ? model_->run({}, step_times_) : model_->advance();
  const bool blames_inputs = outcome.status() == HONE_BAD_INPUT || outcome.status() == HONE_EXTENT_TOO_LARGE;
  if (!blames_inputs || !has_made_up_inputs_) check(outcome.status());
  probe_->read(step_times_, std::as_writable_bytes(std::span(times)));
  for (const uint64_t time : times) steps->push_back(probe_->cost_of(time));
  return outcome.cost;
}

int64_t LoadedLibrary::positions() {
  return probe_->call(model_->function("positions"), {model_->session()}).status();
}

void LoadedLibrary::rewind(int64_t positions) {
  check(probe_->call(model_->function("rewind"), {model_->session(), static_cast<Pointer>(positions)})
            .status());
}

std::vector<Tensor> LoadedLibrary::outputs() {
  std::vector<Tensor> tensors;
  for (auto [address, shape] : outputs_) {
    const Manifest::Port& port = manifest_.outputs[tensors.size()];
    if (port.depends_on_data) {
      const Pointer extents = place(std::as_bytes(std::span(shape)));
      check(probe_->call(model_->function("result_shape"), {model_->session(), tensors.size(), extents})
                .status());
      probe_->read(extents, std::as_writable_bytes(std::span(shape)));
    }
    probe_->read(address, tensors.emplace_back(port.dtype, shape).bytes());
  }
  return tensors;
}

}  // namespace hone::cli
