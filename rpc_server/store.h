// Inside this folder: the server's files. Uploads are kept under their hashes, and libraries under their
// jobs' ids.
#pragma once

#include <filesystem>
#include <functional>

#include "proto/tuning.pb.h"
#include "support/files.h"

namespace hone {

// A model's files under their own names, for as long as this lives.
struct StagedModel {
  TemporaryFolder folder;
  std::filesystem::path file;  // Relative to the folder.
};

class Store {
 public:
  explicit Store(const std::filesystem::path& root);

  bool has(const std::string& sha256) const;
  // Takes chunks until `next` returns false. A file that is not what its name says is bad input.
  void receive(const std::function<bool(v1::FileChunk&)>& next) const;
  StagedModel stage(const v1::ModelRequest& model) const;

  TemporaryFolder scratch() const { return TemporaryFolder(root_ / "scratch"); }
  std::filesystem::path library_of(const std::string& job) const { return root_ / "libraries" / job; }

 private:
  std::filesystem::path path_of(const std::string& sha256) const;

  std::filesystem::path root_;
};

}  // namespace hone
