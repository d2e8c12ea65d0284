#include "compiler/library/weights.h"

#include <algorithm>

#include "compiler/eval/interpreter.h"

namespace hone {
namespace {

constexpr int64_t kAlignment = 64;

// A packing reads only as much of the constant as its operand spans.
Tensor pack(const Tensor& contents, const Definition& packing) {
  Definition whole = packing;
  whole.inputs[0].shape = {contents.size()};
  return evaluate(whole, {contents.reshaped({contents.size()})});
}

}  // namespace

int64_t WeightsFile::offset_of(const Program& program, int64_t buffer, const Definition* packing) {
  const auto [entry, is_new] =
      offsets_.try_emplace({buffer, packing != nullptr ? to_string(*packing) : ""}, size_);
  if (!is_new) return entry->second;

  const Tensor& contents = program.buffers[buffer].contents;
  const Tensor stored = packing != nullptr ? pack(contents, *packing) : contents;
  const int64_t bytes = std::ssize(stored.bytes());
  const int64_t gap = (kAlignment - bytes % kAlignment) % kAlignment;
  file_.write({reinterpret_cast<const char*>(stored.bytes().data()), stored.bytes().size()});
  file_.write(std::string(gap, '\0'));
  size_ += bytes + gap;
  return entry->second;
}

}  // namespace hone
