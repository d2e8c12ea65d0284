#include "compiler/library/packer.h"

#include "compiler/codegen/compile_unit.h"
#include "compiler/codegen/link.h"
#include "compiler/library/kernel_table.h"
#include "runtime/cpu.h"
#include "runtime/kernel_abi.h"
#include "support/error.h"

namespace hone {
namespace {

constexpr const char* kSymbol = "pack";

// What every processor of this architecture runs, so that each gives the same bytes.
Target baseline() {
  return (hone_cpu_features() & HONE_CPU_AARCH64) != 0 ? parse_target("aarch64-linux") : baseline_x86_64();
}

std::string compile(const Definition& packing) {
  codegen::Unit unit;
  unit.exports[add_kernel(unit, kSymbol, lower_packing(packing, baseline()), baseline()).name] = kSymbol;
  return codegen::link_standalone(codegen::compile_unit(unit, baseline()), baseline());
}

}  // namespace

Packer::Packer(const Definition& packing)
    : result_(packing.result().type), code_(SharedObject::from_bytes(compile(packing))) {}

Tensor Packer::pack(const Tensor& contents) const {
  const auto& kernel = *static_cast<const HoneKernel*>(code_.symbol(kSymbol));
  Tensor packed(result_.dtype, {element_count(result_.shape)->integer});
  std::vector<std::byte> stages(kernel.shared_bytes);
  // NOLINTNEXTLINE(*-const-cast): a kernel only reads its inputs.
  const std::vector<void*> operands{const_cast<std::byte*>(contents.bytes().data()), packed.bytes().data()};
  for (const HonePhase phase : std::span(kernel.phases, kernel.phase_count)) {
    ensure(phase(operands.data(), nullptr, stages.data(), nullptr, 0, 1) == HONE_OK, "a packing succeeds");
  }
  return packed;
}

}  // namespace hone
