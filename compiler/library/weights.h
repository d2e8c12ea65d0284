// Inside this folder: a library's constants, each packed as its kernel wants it. They are laid out first, and
// packed only once the library's files have room for them.
//
// If a library's variants pack a constant differently, it is stored once, unpacked, and
// runtime/packed_weights.c packs it at start-up for the variant that runs. That is a late packing. It is not
// used if the packed forms together are no larger than the original.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/expr/definition.h"
#include "support/files.h"
#include "support/tensor.h"

namespace hone {

class Weights {
 public:
  // A constant as a kernel reads it.
  struct Form {
    Tensor contents;
    std::optional<Definition> packing;

    int64_t bytes() const;
  };

  struct Place {
    int64_t offset = 0;
    bool is_packed_late = false;  // If so, `offset` is in the memory that the library packs at start-up.
  };

  struct LatePacking {
    Form form;
    int64_t source = 0;
    int64_t offset = 0;
  };

  // `uses` lists, for each variant, the constants that its steps read. Each form is stored at most once.
  explicit Weights(const std::vector<std::vector<Form>>& uses);

  // One for each of the variant's uses.
  const std::vector<Place>& places(size_t variant) const { return places_[variant]; }
  const std::vector<LatePacking>& late_packings(size_t variant) const { return late_packings_[variant]; }

  int64_t size() const { return size_; }

  // Packs the constants once, and writes them at each of these file positions.
  void write(const std::vector<FilePlace>& places) const;

 private:
  // The constant's number, and the text of its packing.
  using Key = std::pair<size_t, std::string>;

  int64_t store(const Key& key, const Form& form);

  int64_t size_ = 0;
  std::map<Key, int64_t> offsets_;
  std::vector<Form> stored_;
  std::vector<std::vector<Place>> places_;
  std::vector<std::vector<LatePacking>> late_packings_;
};

}  // namespace hone
