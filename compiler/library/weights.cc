#include "compiler/library/weights.h"

#include "compiler/library/packer.h"
#include "runtime/kernel_abi.h"

namespace hone {

int64_t Weights::offset_of(const Program& program, int64_t buffer, const Definition* packing) {
  const auto [known, is_new] =
      offsets_.try_emplace({buffer, packing != nullptr ? to_string(*packing) : ""}, size_);
  if (!is_new) return known->second;

  const Tensor& contents = program.buffers[buffer].contents;
  Entry& entry = entries_.emplace_back(Entry{contents, {}, std::ssize(contents.bytes())});
  if (packing != nullptr) {
    const TensorType& packed = entry.packing.emplace(*packing).result().type;
    entry.bytes = element_count(packed.shape)->integer * size_of(packed.dtype);
  }
  size_ += hone_aligned(entry.bytes);
  return known->second;
}

void Weights::write(const std::vector<FilePlace>& places) const {
  std::vector<FileWriter> files(places.begin(), places.end());
  const ByteSink sink = [&](std::string_view bytes) {
    for (FileWriter& file : files) file.write(bytes);
  };
  std::map<std::string, Packer> packers;
  for (const auto& [contents, packing, bytes] : entries_) {
    if (packing) {
      packers.try_emplace(to_string(*packing), *packing).first->second.pack(contents, sink);
    } else {
      sink({contents.elements<char>().data(), contents.bytes().size()});
    }
    sink(std::string(hone_aligned(bytes) - bytes, '\0'));
  }
  for (FileWriter& file : files) file.close();
}

}  // namespace hone
