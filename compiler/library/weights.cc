#include "compiler/library/weights.h"

#include <set>

#include "compiler/library/packer.h"
#include "runtime/kernel_abi.h"

namespace hone {
namespace {

std::string_view bytes_of(const Tensor& tensor) {
  return {tensor.elements<char>().data(), tensor.bytes().size()};
}

// Gives equal constants one number. Each variant imports the model separately, so across variants they must
// be compared by contents.
class Numbering {
 public:
  explicit Numbering(bool compares_bytes) : compares_bytes_(compares_bytes) {}

  size_t of(const Tensor& contents) {
    const std::string_view bytes = bytes_of(contents);
    const auto [known, is_new] = by_address_.try_emplace({bytes.data(), bytes.size()}, by_address_.size());
    if (is_new && compares_bytes_) known->second = by_bytes_.try_emplace(bytes, known->second).first->second;
    return known->second;
  }

 private:
  bool compares_bytes_;
  std::map<std::pair<const void*, size_t>, size_t> by_address_;
  std::map<std::string_view, size_t> by_bytes_;
};

}  // namespace

int64_t Weights::Form::bytes() const {
  if (!packing) return std::ssize(contents.bytes());
  const TensorType& packed = packing->result().type;
  return element_count(packed.shape)->integer * size_of(packed.dtype);
}

Weights::Weights(const std::vector<std::vector<Form>>& uses)
    : places_(uses.size()), late_packings_(uses.size()) {
  Numbering numbers(uses.size() > 1);
  const auto key_of = [&](const Form& form) {
    return Key{numbers.of(form.contents), form.packing ? to_string(*form.packing) : ""};
  };
  std::map<Key, std::set<size_t>> readers;
  std::map<Key, int64_t> bytes;
  for (size_t variant = 0; variant < uses.size(); ++variant) {
    for (const Form& form : uses[variant]) {
      const Key key = key_of(form);
      readers[key].insert(variant);
      bytes[key] = form.bytes();
    }
  }
  const auto is_disputed = [&](const Key& key) { return readers.at(key).size() < uses.size(); };
  std::map<size_t, int64_t> disputed_bytes;
  for (const auto& [key, own] : bytes) disputed_bytes[key.first] += is_disputed(key) ? own : 0;

  for (size_t variant = 0; variant < uses.size(); ++variant) {
    std::map<Key, int64_t> late_offsets;
    int64_t late_size = 0;
    for (const Form& form : uses[variant]) {
      const Key key = key_of(form);
      if (!form.packing || !is_disputed(key) ||
          disputed_bytes[key.first] <= std::ssize(form.contents.bytes())) {
        places_[variant].push_back({store(key, form)});
        continue;
      }
      if (late_offsets.try_emplace(key, late_size).second) {
        late_packings_[variant].push_back({form, store({key.first, ""}, {form.contents}), late_size});
        late_size += hone_aligned(form.bytes());
      }
      places_[variant].push_back({late_offsets[key], true});
    }
  }
}

int64_t Weights::store(const Key& key, const Form& form) {
  const auto [known, is_new] = offsets_.try_emplace(key, size_);
  if (is_new) size_ += hone_aligned(stored_.emplace_back(form).bytes());
  return known->second;
}

void Weights::write(const std::vector<FilePlace>& places) const {
  std::vector<FileWriter> files(places.begin(), places.end());
  const ByteSink sink = [&](std::string_view bytes) {
    for (FileWriter& file : files) file.write(bytes);
  };
  std::map<std::string, Packer> packers;
  for (const Form& form : stored_) {
    if (form.packing) {
      packers.try_emplace(to_string(*form.packing), *form.packing).first->second.pack(form.contents, sink);
    } else {
      sink(bytes_of(form.contents));
    }
    sink(std::string(hone_aligned(form.bytes()) - form.bytes(), '\0'));
  }
  for (FileWriter& file : files) file.close();
}

}  // namespace hone
