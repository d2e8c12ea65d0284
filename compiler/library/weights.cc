#include "compiler/library/weights.h"

#include "runtime/kernel_abi.h"

namespace hone {

int64_t WeightsFile::offset_of(const Program& program, int64_t buffer, const Definition* packing) {
  const std::string form = packing != nullptr ? to_string(*packing) : "";
  const auto [entry, is_new] = offsets_.try_emplace({buffer, form}, size_);
  if (!is_new) return entry->second;

  const Tensor& contents = program.buffers[buffer].contents;
  const Tensor stored =
      packing != nullptr ? packers_.try_emplace(form, *packing).first->second.pack(contents) : contents;
  const int64_t bytes = std::ssize(stored.bytes());
  const int64_t gap = hone_aligned(bytes) - bytes;
  file_.write({reinterpret_cast<const char*>(stored.bytes().data()), stored.bytes().size()});
  file_.write(std::string(gap, '\0'));
  size_ += bytes + gap;
  return entry->second;
}

}  // namespace hone
