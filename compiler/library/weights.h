// Inside this folder: a library's constants, each packed as its kernel wants it. They are laid out first, and
// packed only once the library's files have room for them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/tasks/program.h"
#include "support/files.h"

namespace hone {

class Weights {
 public:
  // Where the buffer will lie, after `packing` if that is not null. Each form is stored once.
  int64_t offset_of(const Program& program, int64_t buffer, const Definition* packing);

  int64_t size() const { return size_; }

  // Packs them once, and writes them at each of these places.
  void write(const std::vector<FilePlace>& places) const;

 private:
  struct Entry {
    Tensor contents;
    std::optional<Definition> packing;
    int64_t bytes = 0;
  };

  int64_t size_ = 0;
  std::map<std::pair<int64_t, std::string>, int64_t> offsets_;
  std::vector<Entry> entries_;
};

}  // namespace hone
