// Inside this folder: the file of a library's constants, each packed as its kernel wants it.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "compiler/library/packer.h"
#include "compiler/tasks/program.h"
#include "support/files.h"

namespace hone {

class WeightsFile {
 public:
  explicit WeightsFile(const std::filesystem::path& path) : file_(path) {}

  // Where the buffer lies in the file, after `packing` if that is not null. Each form is written once.
  int64_t offset_of(const Program& program, int64_t buffer, const Definition* packing);

  int64_t size() const { return size_; }
  void close() { file_.close(); }

 private:
  FileWriter file_;
  int64_t size_ = 0;
  std::map<std::pair<int64_t, std::string>, int64_t> offsets_;
  std::map<std::string, Packer> packers_;
};

}  // namespace hone
